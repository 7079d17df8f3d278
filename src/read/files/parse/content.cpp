#include "read/files/parse/content.h"

#include "base/units.h"

namespace gpurec::imports {
namespace {

constexpr size_t kHeadBytes = 8 * kKiB;
constexpr int kMaxPackings = 2;  // A download may pack a packed file again.

bool IsZstd(std::string_view head) {
  const bool skippable =
      head.size() > 4 && (head[0] & 0xf0) == 0x50 && head.substr(1, 3) == "*M\x18";
  return skippable || head.starts_with("\x28\xb5\x2f\xfd");
}

}  // namespace

size_t FileReader::Read(std::span<char> into) {
  const size_t size = file_.ReadAt(offset_, {reinterpret_cast<uint8_t*>(into.data()), into.size()});
  offset_ += size;
  return size;
}

class Content::Peeked final : public Reader {
 public:
  explicit Peeked(Reader& reader) : reader_(reader), bytes_(kHeadBytes, 0) {
    bytes_.resize(reader.Fill(bytes_));
    head_ = rest_ = bytes_;
  }

  size_t Read(std::span<char> into) override {
    return rest_.empty() ? reader_.Read(into) : TakeFrom(rest_, into);
  }

  std::string_view head() const { return head_; }

  void Drop(std::string_view start) {
    while (rest_.starts_with(start)) rest_.remove_prefix(start.size());
    head_ = rest_;
  }

 private:
  Reader& reader_;
  std::string bytes_;
  std::string_view head_;
  std::string_view rest_;
};

Content::Content(Reader& stored, OnRead on_read) : on_read_(std::move(on_read)) {
  Peek(stored);
  for (int count = 0; count < kMaxPackings; ++count) {
    const bool gzip = head().starts_with("\x1f\x8b");
    if (!gzip && !IsZstd(head())) break;
    Push((gzip ? Gunzip : Unzstd)(*top_, damage_.emplace_back()));
  }
  if (head().starts_with("\xff\xfe") || head().starts_with("\xfe\xff")) Push(FromUtf16(*top_));
  top_->Drop("\xef\xbb\xbf");
}

// Each layer borrows the one before it.
Content::~Content() {
  while (!layers_.empty()) layers_.pop_back();
}

void Content::UnpackAhead() { layers_.push_back(ReadAhead(*layers_.back())); }

size_t Content::Read(std::span<char> into) {
  const size_t size = layers_.back()->Read(into);
  on_read_(size);
  return size;
}

std::string_view Content::head() const { return top_->head(); }

void Content::Finish(Remarks& remarks) {
  std::vector<char> rest(kHeadBytes);
  while (Read(rest) > 0) {
  }
  for (const std::string& damage : damage_) {
    if (!damage.empty()) remarks.Say(Harm::kDamaged, damage + "; copy the file again");
  }
}

void Content::Push(std::unique_ptr<Reader> layer) { Peek(*layers_.emplace_back(std::move(layer))); }

void Content::Peek(Reader& reader) {
  auto peeked = std::make_unique<Peeked>(reader);
  top_ = peeked.get();
  layers_.push_back(std::move(peeked));
}

}  // namespace gpurec::imports
