#pragma once

#include "record/sources/nccl/api.h"
#include "record/sources/nccl/communicator.h"

// Reads a Call out of each kind of event.
namespace gpurec::nccl {

Call CallOf(const CollBody<uint8_t>& body);
Call CallOf(const CollBody<const char*>& body);
Call CallOf(const P2pBodyOf1& body);
Call CallOf(const P2pBody& body);
Call CallOf(const CollApiBody& body);
Call CallOf(const P2pApiBody& body);

}  // namespace gpurec::nccl
