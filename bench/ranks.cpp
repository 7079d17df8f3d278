// Whether the slow rank of a made-up job of 1,024 is named, and how the time grows with the ranks.
// The jobs are those of tests/analysis/parallel_job.h.
#include <fmt/format.h>

#include <chrono>

#include "analysis/parallel_job.h"

namespace gpurec::testing {
namespace {

constexpr uint32_t kJobs = 100;

// Whether the findings blame the slow rank, if there is one, and nothing else.
bool IsAnsweredRightly(const ParallelJob& job) {
  Scene scene;
  job.Play(scene);
  std::optional<uint32_t> named;
  for (const analysis::Finding& finding : scene.summary().findings) {
    if (finding.id == std::string_view("slow_link")) return false;
    if (finding.id == std::string_view("straggler")) named = finding.device->rank;
  }
  return named == job.slow_rank;
}

// That of the part which sees all ranks at once, and the least of three.
double SecondsToCompare(const ParallelJob& job) {
  Scene scene;
  job.Play(scene);
  const analysis::Summary& summary = scene.summary();
  std::chrono::duration<double> least = std::chrono::hours(1);
  for (int round = 0; round < 3; ++round) {
    const auto start = std::chrono::steady_clock::now();
    analysis::CompareRanks(summary.devices, scene.catalog());
    least = std::min<decltype(least)>(least, std::chrono::steady_clock::now() - start);
  }
  return least.count();
}

double SecondsInAll(const ParallelJob& job) {
  const auto start = std::chrono::steady_clock::now();
  IsAnsweredRightly(job);
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace
}  // namespace gpurec::testing

int main() {
  using namespace gpurec::testing;
  for (const uint32_t data : {4U, 16U, 64U, 256U}) {
    const ParallelJob job = ParallelJob::Planted(0, data);
    fmt::print("{:>6} ranks: {:.0f} µs a rank to make and sum up, {:.0f} µs of that to compare\n",
               job.ranks(), 1e6 * SecondsInAll(job) / job.ranks(),
               1e6 * SecondsToCompare(job) / job.ranks());
  }
  uint32_t named = 0;
  uint32_t spared = 0;
  for (uint32_t seed = 0; seed < kJobs; ++seed) {
    named += IsAnsweredRightly(ParallelJob::Planted(seed)) ? 1 : 0;
    spared += IsAnsweredRightly({.seed = kJobs + seed}) ? 1 : 0;
  }
  fmt::print("the planted rank is named in {} of {} jobs, and nobody in {} of {} healthy ones\n",
             named, kJobs, spared, kJobs);
  return named == kJobs && spared == kJobs ? 0 : 1;
}
