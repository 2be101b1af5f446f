// felloe as the launcher of one compile, which it sends through sccache.
//
// sccache reuses nothing across different paths, and each job has a folder of its own. So the
// launcher opens that folder under a fixed descriptor, and the compiler is given /proc/self/fd/99/…
// for what lies in it. This needs no privilege, and any number of jobs can do it at once.
//
// An sccache server lists its folder once, and never sees what another server adds. So each compile
// gets a server of its own, over a small folder for that source file. As the server is the job's
// child, the job's watch sees all that it and the compilers read.
//
// Whatever goes wrong on this way, the compiler is then run as the build asked for it.
#pragma once

#include "base/text.hpp"

namespace felloe::worker {

/// `words` are the path of the job's `LauncherSettings`, and then the compiler's command line.
/// Returns the exit status.
int launch_compiler(const Strings& words);

}  // namespace felloe::worker
