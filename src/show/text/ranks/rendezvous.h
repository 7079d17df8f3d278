#pragma once

#include <string>
#include <vector>

#include "analysis/postmortem/postmortem.h"

// How a post-mortem tells of the collective that ranks are stuck in.
namespace gpurec::report {

// "AllReduce of 4,000 bytes of float32 at train.py:9 in step, collective 12 of group 5f3a"
std::string CallText(const analysis::Arrival& arrival);

// Who waits in what and for whom, or who called what.
std::vector<std::string> RendezvousLines(const analysis::Postmortem& postmortem,
                                         const analysis::Rendezvous& rendezvous);

}  // namespace gpurec::report
