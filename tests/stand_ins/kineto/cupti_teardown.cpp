// The two functions of CUPTI that only Kineto's teardown calls. Neither may be reached while gpurec
// records, since either would take its callbacks away.

#include <cupti.h>

#include <cstdlib>

CUptiResult cuptiFinalize() { std::abort(); }

CUptiResult cuptiEnableDomain(uint32_t /*enable*/, CUpti_SubscriberHandle /*subscriber*/,
                              CUpti_CallbackDomain /*domain*/) {
  std::abort();
}
