// GCC calls realpath for each place where a system header may be, and glibc's realpath calls
// readlink for each component of the path. That is three in four of a build's watched calls, and
// hardly any of them meets a symlink.
//
// A filter cannot tell those that do, but realpath can. It reads a link into a buffer whose size it
// keeps beside it, and asks again with a larger one if the link has filled it. So at the first
// component that size is cut down, until any link fills it. The filter lets calls of this size go
// by, and what it still sees is the second question about each symlink. realpath's result is the
// same. The compiler then opens the file, or fails to, which tells all the rest.
#pragma once

#include <map>

#include "base/process/supervisor.hpp"

namespace felloe {

class RealpathShortcut {
 public:
  /// For readlink. A call that it lets go by has room for only one byte of a link's target.
  static Trap trap();

  /// Takes any call, and spares later ones if it is part of a compiler's realpath.
  void offer(const SystemCall& call);

 private:
  /// A thread's latest realpath.
  struct Walk {
    bool is_compilers = false;
    std::uint64_t first_buffer = 0;  ///< On the stack. A larger one is on the heap.
    std::uint64_t last_size = 0;     ///< Of its last call that was seen.
  };

  std::map<pid_t, Walk> walks_;
};

}  // namespace felloe
