#pragma once

#include "analysis/fleet/digest.h"
#include "analysis/summary/narrow.h"

// A digest as bytes. They are never stored, so their layout belongs to one build.
namespace gpurec::analysis {

struct DigestParts {
  model::Catalog& catalog;
  Summary& summary;
  std::vector<StepBins>& bins;
};

// Changes nothing: one description of each struct serves both ways.
Bytes EncodeDigest(DigestParts parts);

// Adds to the catalog and to `buckets`, and fills in the rest, on the catalog's clock. Throws
// Error, having added nothing, for bytes that are damaged or from another build.
void DecodeDigest(ByteView bytes, DigestParts parts, Buckets& buckets);

Bytes EncodeJobClock(JobClock clock);

// No bytes are a clock that says nothing.
JobClock DecodeJobClock(ByteView bytes);

}  // namespace gpurec::analysis
