#pragma once

namespace gpurec::recorder {

// If PyTorch has been loaded since the last call, starts to follow its backward passes, its caching
// allocator and, if wanted, its operators. What cannot be followed gets a note.
// Threads: any. May throw std::bad_alloc.
void HookTorch();

}  // namespace gpurec::recorder
