#include "read/files/parse/reader.h"

#include <utf8.h>
#include <zlib.h>
#include <zstd.h>

#include <algorithm>
#include <future>
#include <vector>

#include "base/units.h"

namespace gpurec::imports {
namespace {

class Unpacker : public Reader {
 public:
  size_t Read(std::span<char> into) final {
    while (damage_.empty()) {
      if (input_.empty()) input_ = std::span(buffer_).first(packed_.Read(buffer_));
      const bool drained = input_.empty();
      if (drained && whole_) break;
      if (const size_t size = Unpack(into); size > 0) return size;
      if (drained && !whole_) damage_ = "its compressed data is cut short";
    }
    return 0;
  }

 protected:
  Unpacker(Reader& packed, std::string& damage) : packed_(packed), damage_(damage) {}

  std::span<char> input() const { return input_; }
  bool whole() const { return whole_; }
  void Fail(const char* why) {
    damage_ = std::string("its compressed data is corrupt (") + why + ")";
  }

  // `whole` if the data could end here.
  void Consume(size_t size, bool whole) {
    input_ = input_.subspan(size);
    whole_ = whole;
  }

 private:
  // Takes from input(), and returns how much it put in `into`.
  virtual size_t Unpack(std::span<char> into) = 0;

  Reader& packed_;
  std::string& damage_;
  std::vector<char> buffer_ = std::vector<char>(64 * kKiB);
  std::span<char> input_;
  bool whole_ = false;
};

class Gzip final : public Unpacker {
 public:
  Gzip(Reader& packed, std::string& damage) : Unpacker(packed, damage) {
    constexpr int kGzipOnly = 16;
    if (inflateInit2(&state_, kGzipOnly + MAX_WBITS) != Z_OK) throw std::bad_alloc();
  }
  ~Gzip() override { inflateEnd(&state_); }

 private:
  size_t Unpack(std::span<char> into) override {
    if (whole() && input().front() == 0) {  // Archives are padded with zeros.
      Consume(1, true);
      return 0;
    }
    state_.next_in = reinterpret_cast<Bytef*>(input().data());
    state_.avail_in = static_cast<uInt>(input().size());
    state_.next_out = reinterpret_cast<Bytef*>(into.data());
    state_.avail_out = static_cast<uInt>(into.size());
    const int result = inflate(&state_, Z_NO_FLUSH);
    Consume(input().size() - state_.avail_in, result == Z_STREAM_END);
    const size_t size = into.size() - state_.avail_out;
    if (result == Z_STREAM_END) {
      inflateReset(&state_);  // Another member may follow.
    } else if (result != Z_OK && result != Z_BUF_ERROR) {
      Fail(state_.msg != nullptr ? state_.msg : zError(result));
    }
    return size;
  }

  z_stream state_{};
};

class Zstd final : public Unpacker {
 public:
  Zstd(Reader& packed, std::string& damage) : Unpacker(packed, damage) {
    if (!state_) throw std::bad_alloc();
  }

 private:
  size_t Unpack(std::span<char> into) override {
    ZSTD_inBuffer in{.src = input().data(), .size = input().size(), .pos = 0};
    ZSTD_outBuffer out{.dst = into.data(), .size = into.size(), .pos = 0};
    const size_t result = ZSTD_decompressStream(state_.get(), &out, &in);
    if (ZSTD_isError(result) != 0) Fail(ZSTD_getErrorName(result));
    Consume(in.pos, result == 0);
    return out.pos;
  }

  std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> state_{ZSTD_createDCtx(), ZSTD_freeDCtx};
};

// Hands out the blocks that a subclass makes.
class BlockReader : public Reader {
 public:
  size_t Read(std::span<char> into) final {
    if (rest_.empty()) rest_ = NextBlock();
    return TakeFrom(rest_, into);
  }

 private:
  // Empty at the end. Valid until the next call.
  virtual std::string_view NextBlock() = 0;

  std::string_view rest_;
};

class Utf16 final : public BlockReader {
 public:
  explicit Utf16(Reader& wide) : wide_(wide), swapped_(TakeUnits(1) != u"\ufeff") {}

 private:
  std::u16string TakeUnits(size_t count) {
    std::u16string units(count, 0);
    units.resize(wide_.Fill({reinterpret_cast<char*>(units.data()), 2 * count}) / 2);
    return units;
  }

  std::string_view NextBlock() override {
    text_.clear();
    for (const char16_t stored : TakeUnits(16 * kKiB)) {
      char32_t code = swapped_ ? __builtin_bswap16(stored) : stored;
      const bool trails = lead_ != 0 && (code & 0xfc00) == 0xdc00;
      if (trails) code = 0x10000 + ((lead_ & 0x3ff) << 10) + (code & 0x3ff);
      if (lead_ != 0 && !trails) text_ += "\ufffd";
      lead_ = code >> 10 == 0xd800 >> 10 ? code : 0;
      if (lead_ != 0) continue;
      utf8::unchecked::append(code >> 10 == 0xdc00 >> 10 ? U'\ufffd' : code,
                              std::back_inserter(text_));
    }
    return text_;
  }

  Reader& wide_;
  bool swapped_;
  char32_t lead_ = 0;  // The first half of a surrogate pair.
  std::string text_;
};

class Ahead final : public BlockReader {
 public:
  explicit Ahead(Reader& slow) : slow_(slow) { Start(); }

 private:
  static constexpr size_t kBlockBytes = kMiB;

  void Start() {
    next_ = std::async(std::launch::async | std::launch::deferred,
                       [this] { return slow_.Fill(back_); });
  }

  std::string_view NextBlock() override {
    if (!next_.valid()) return {};
    const size_t size = next_.get();
    front_.swap(back_);
    if (size == kBlockBytes) Start();
    return {front_.data(), size};
  }

  Reader& slow_;
  std::vector<char> front_ = std::vector<char>(kBlockBytes);
  std::vector<char> back_ = std::vector<char>(kBlockBytes);
  std::future<size_t> next_;  // Last, so that it is waited for before the blocks go.
};

}  // namespace

std::unique_ptr<Reader> Gunzip(Reader& packed, std::string& damage) {
  return std::make_unique<Gzip>(packed, damage);
}

std::unique_ptr<Reader> Unzstd(Reader& packed, std::string& damage) {
  return std::make_unique<Zstd>(packed, damage);
}

std::unique_ptr<Reader> FromUtf16(Reader& wide) { return std::make_unique<Utf16>(wide); }
std::unique_ptr<Reader> ReadAhead(Reader& slow) { return std::make_unique<Ahead>(slow); }

}  // namespace gpurec::imports
