#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/text.h"
#include "read/files/capture/formats.h"
#include "read/files/parse/csv.h"
#include "read/files/parse/lower_case.h"
#include "read/files/parse/refusal.h"
#include "read/files/rocprof/rocprof.h"

namespace gpurec::imports {
namespace {

// "GPU 1" counts only GPUs, and "Agent 1" or 1 the CPUs too.
constexpr int64_t kAmongGpus = int64_t{1} << 32;

// A spreadsheet keeps 15 digits, and a clock passes that in 12 days.
constexpr int64_t kSixteenDigits = 1'000'000'000'000'000;
constexpr uint64_t kTooManyRoundTimes = 4;

constexpr Flaw kBadRow{Harm::kDamaged, "rows that do not fit the header were skipped"};

// Where the header has one of the columns that only rocprofv3's tables have.
size_t FindHeader(std::string_view text) {
  std::string lower = LowerCase(text);
  std::ranges::replace(lower, ' ', '_');
  return std::min(lower.find("start_timestamp"), lower.find("logical_node_id"));
}

char SeparatorIn(std::string_view head) {
  const size_t column = FindHeader(head);
  head = head.substr(0, head.find_first_of("\r\n", column));
  head.remove_prefix(head.find_last_of("\r\n") + 1);
  return std::ranges::max({',', ';', '\t', '|'}, {},
                          [&](char mark) { return std::ranges::count(head, mark); });
}

class Sheet {
 public:
  Sheet(Reader& content, char separator, Capture& capture)
      : csv_(content, separator), capture_(capture) {}

  void Read();

 private:
  using Take = void (Sheet::*)();

  bool FitsHeader() const;
  bool TakeHeader();
  void TakeAgent();
  void TakeKernel();
  void TakeCopy();
  void TakeRegion();
  void TakeScratch();

  bool Has(std::string_view column) const { return columns_.contains(column); }
  std::string_view Text(std::string_view column) const;
  std::optional<int64_t> Whole(std::string_view column, std::string_view older_name = {}) const;
  int64_t Agent(std::string_view column) const;
  Stamp Time(std::string_view column);
  Record Begin();

  Csv csv_;

  Capture& capture_;
  std::map<std::string, size_t, std::less<>> columns_;
  size_t width_ = 0;
  Take take_ = nullptr;
  uint32_t gpus_ = 0;
  uint64_t long_times_ = 0;
  uint64_t round_times_ = 0;
};

void Sheet::Read() {
  while (csv_.Next()) {
    if (TakeHeader() || take_ == nullptr) continue;  // A title may stand above it.
    if (FitsHeader()) {
      (this->*take_)();
    } else {
      capture_.remarks.Count(kBadRow);
    }
  }
  if (take_ == nullptr) throw NotATrace();
  if (long_times_ >= kTooManyRoundTimes && round_times_ == long_times_) {
    capture_.remarks.Say(Harm::kLeftOut,
                         "every time ends in 0, as when a spreadsheet has kept 15 digits, so the "
                         "last digits are in doubt; use the file that rocprofv3 wrote");
  }
}

// Not so a row that is cut, or one of totals or units that someone added.
bool Sheet::FitsHeader() const {
  const std::vector<std::string>& cells = csv_.cells();
  const auto is_blank = [this](std::string_view column) {
    return Has(column) && Text(column).empty();
  };
  constexpr auto kNames = std::to_array<std::string_view>(
      {"kind", "domain", "kernel_name", "function", "direction", "operation"});
  return cells.size() >= width_ &&
         std::ranges::all_of(std::span(cells).subspan(width_), &std::string::empty) &&
         std::ranges::none_of(kNames, is_blank);
}

// Files that were joined have several.
bool Sheet::TakeHeader() {
  const std::vector<std::string>& cells = csv_.cells();
  constexpr size_t kKeyLength = std::string_view("start_timestamp").size();
  if (std::ranges::none_of(cells, [](const std::string& cell) {
        return cell.size() == kKeyLength && FindHeader(cell) == 0;
      })) {
    return false;
  }
  columns_.clear();
  for (size_t index = 0; index < cells.size(); ++index) {
    std::string column = LowerCase(cells[index]);
    std::ranges::replace(column, ' ', '_');
    if (column.empty()) continue;
    width_ = index + 1;
    if (!columns_.emplace(column, index).second) {
      throw Error(
          fmt::format("line {} has the column {} twice; remove one", csv_.line(), cells[index]));
    }
  }
  Take take = nullptr;
  if (Has("agent_type") && Has("logical_node_id")) take = &Sheet::TakeAgent;
  if (Has("end_timestamp")) {
    if (Has("kernel_name") && Has("agent_id") && !Has("counter_name")) take = &Sheet::TakeKernel;
    if (Has("direction")) take = &Sheet::TakeCopy;
    if (Has("function")) take = &Sheet::TakeRegion;
    if (Has("alloc_flags")) take = &Sheet::TakeScratch;
  }
  if (take == nullptr) {
    const std::string why =
        "is not one of rocprofv3's tables of kernels, copies, calls, markers or scratch, with all "
        "its columns";
    if (take_ == nullptr) throw NotATrace(why);
    throw Error(fmt::format("the table at line {} {}", csv_.line(), why));
  }
  if (take != &Sheet::TakeAgent) capture_.format = "rocprofv3-csv";
  capture_.api = event::Api::kHsa;
  take_ = take;
  return true;
}

void Sheet::TakeAgent() {
  if (Text("agent_type") != "GPU") return;
  const event::Device device{.ordinal = gpus_++,
                             .name = capture_.dictionary.Name(
                                 Text(Text("product_name").empty() ? "name" : "product_name")),
                             .multiprocessors = Narrow(Whole("cu_count"))};
  capture_.DescribeDevice(Narrow(Whole("logical_node_id")), device);
  capture_.DescribeDevice(kAmongGpus + device.ordinal, device);
}

void Sheet::TakeKernel() {
  const auto size = [this](std::string_view column) { return Narrow(Whole(column)); };
  Record kernel = Begin();
  kernel.kind = Kind::kOp;
  kernel.op = event::OpKind::kKernel;
  kernel.device = capture_.FindDevice(Agent("agent_id"));
  kernel.subject = Number(capture_.dictionary.Name(KernelName(Text("kernel_name"))));
  kernel.extra = capture_.dictionary.ShapeNumber(ShapeOf(
      {.work_items = {size("grid_size_x"), size("grid_size_y"), size("grid_size_z")},
       .workgroup = {size("workgroup_size_x"), size("workgroup_size_y"), size("workgroup_size_z")},
       .lds_bytes = Whole("lds_block_size", "group_segment_size"),
       .scratch_bytes = Whole("scratch_size", "private_segment_size"),
       .registers = size("vgpr_count")}));
  capture_.Add(kernel);
}

void Sheet::TakeCopy() {
  AddCopy(capture_, Begin(), Text("direction"), Agent("source_agent_id"),
          Agent("destination_agent_id"));
}

void Sheet::TakeRegion() {
  Record region = Begin();
  region.thread = capture_.FindThread(capture_.FindProcess(Whole("process_id").value_or(0)),
                                      Whole("thread_id").value_or(0));
  AddRegion(capture_, region, Text("domain"), Text("function"));
}

void Sheet::TakeScratch() {
  Record scratch = Begin();
  scratch.device = capture_.FindDevice(Agent("agent_id"));
  scratch.amount = Unsigned(Whole("allocation_size"));
  AddScratch(capture_, scratch, Text("operation"), Whole("alloc_flags"));
}

std::string_view Sheet::Text(std::string_view column) const {
  const auto found = columns_.find(column);
  return found != columns_.end() ? csv_.cells()[found->second] : std::string_view();
}

std::optional<int64_t> Sheet::Whole(std::string_view column, std::string_view older_name) const {
  if (!Has(column)) column = older_name;
  const std::string_view cell = Text(column);
  if (cell.find_first_of("0123456789") == std::string_view::npos)
    return std::nullopt;  // Such as N/A.
  const std::optional<Decimal> number = ParseCell(cell);
  if (number && number->last_digit <= 0) return number->value;
  throw Error(fmt::format(
      "{} on line {} is {}, which {}; use the file that rocprofv3 wrote, as a spreadsheet changes "
      "numbers",
      column, csv_.line(), Ellipsize(ValidUtf8(cell), 40),
      number ? "has lost digits to scientific notation" : "is not clearly one whole number"));
}

int64_t Sheet::Agent(std::string_view column) const {
  const std::string_view cell = Text(column);
  const std::optional<Decimal> number = ParseCell(cell.substr(cell.rfind(' ') + 1));
  return (cell.starts_with("GPU") ? kAmongGpus : 0) + (number ? Narrow(number->value) : 0);
}

Stamp Sheet::Time(std::string_view column) {
  const Stamp time = Whole(column).value_or(kNever);
  if (time >= kSixteenDigits && time != kNever) {
    ++long_times_;
    if (time % 10 == 0) ++round_times_;
  }
  return time;
}

Record Sheet::Begin() {
  return {.start = Time("start_timestamp"),
          .end = Time("end_timestamp"),
          .link = Unsigned(Whole("correlation_id")),
          .stream = event::StreamId{Narrow(Whole("stream_id", "queue_id"))}};
}

}  // namespace

bool IsRocprofCsv(std::string_view head) { return FindHeader(head) < head.find('\0'); }

void ReadRocprofCsv(Reader& content, std::string_view head, Capture& capture) {
  Sheet(content, SeparatorIn(head), capture).Read();
}

std::pair<std::string, std::string> RocprofCsvSet(const std::string& path) {
  constexpr auto kTables = std::to_array<std::string_view>(
      {"agent_info", "kernel_trace", "memory_copy_trace", "scratch_memory_trace", "hip_api_trace",
       "hip_runtime_trace", "hip_compile_trace", "hsa_api_trace", "marker_api_trace",
       "rccl_api_trace", "regions_trace"});
  for (const std::string_view table : kTables) {
    const size_t at = path.rfind(table);
    if (at != std::string_view::npos && path.find('/', at) == std::string_view::npos)
      return {path.substr(0, at), path.substr(at + table.size())};
  }
  return {path, ""};
}

}  // namespace gpurec::imports
