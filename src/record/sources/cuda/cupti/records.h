#pragma once

#include <cupti.h>

#include <cstddef>

// CUPTI's records grow only at the end, and we read nothing past what CUDA 12.0 had. The build
// checks these offsets against the headers of the oldest and the newest release that we support.
namespace gpurec::cuda {

#if CUPTI_API_VERSION >= 130000
using KernelRecord = CUpti_ActivityKernel10;
using CopyRecord = CUpti_ActivityMemcpy6;
using MigrationRecord = CUpti_ActivityUnifiedMemoryCounter3;
#else
using KernelRecord = CUpti_ActivityKernel9;
using CopyRecord = CUpti_ActivityMemcpy5;
using MigrationRecord = CUpti_ActivityUnifiedMemoryCounter2;
#endif
using PeerCopyRecord = CUpti_ActivityMemcpyPtoP4;
using FillRecord = CUpti_ActivityMemset4;

#define GPUREC_PINNED(Record, member, offset) static_assert(offsetof(Record, member) == (offset))

GPUREC_PINNED(KernelRecord, registersPerThread, 6);
GPUREC_PINNED(KernelRecord, start, 16);
GPUREC_PINNED(KernelRecord, deviceId, 40);
GPUREC_PINNED(KernelRecord, gridX, 52);
GPUREC_PINNED(KernelRecord, localMemoryPerThread, 84);
GPUREC_PINNED(KernelRecord, correlationId, 92);
GPUREC_PINNED(KernelRecord, name, 104);
GPUREC_PINNED(KernelRecord, graphNodeId, 144);
GPUREC_PINNED(KernelRecord, graphId, 156);
GPUREC_PINNED(KernelRecord, localMemoryTotal_v2, 192);

GPUREC_PINNED(CopyRecord, start, 16);
GPUREC_PINNED(CopyRecord, correlationId, 44);
GPUREC_PINNED(CopyRecord, graphNodeId, 64);
GPUREC_PINNED(CopyRecord, graphId, 72);

GPUREC_PINNED(PeerCopyRecord, start, 16);
GPUREC_PINNED(PeerCopyRecord, correlationId, 60);
GPUREC_PINNED(PeerCopyRecord, graphNodeId, 72);
GPUREC_PINNED(PeerCopyRecord, graphId, 80);

GPUREC_PINNED(FillRecord, start, 16);
GPUREC_PINNED(FillRecord, correlationId, 44);
GPUREC_PINNED(FillRecord, memoryKind, 50);
GPUREC_PINNED(FillRecord, graphNodeId, 64);
GPUREC_PINNED(FillRecord, graphId, 72);

GPUREC_PINNED(MigrationRecord, value, 8);
GPUREC_PINNED(MigrationRecord, start, 16);
GPUREC_PINNED(MigrationRecord, srcId, 40);

#undef GPUREC_PINNED

}  // namespace gpurec::cuda
