// A new compiler's C++ library for systems with an old one.
//
// Linking all of libstdc++ statically would give a module its own locales, streams and record of
// exceptions in flight, beside those that torch uses. So, as in Red Hat's toolsets, whatever the
// policy promises comes from the system's libstdc++.so.6, and only the rest is linked in.
#pragma once

#include "base/file.hpp"
#include "wheel/policy.hpp"

namespace felloe::toolkit {

/// Takes the bytes of a static library, of which `shared` is the shared build. Each symbol that
/// `shared` exports under a version of `policy` is made undefined, and all others are hidden. The
/// result needs ranlib.
std::string nonshared_archive(std::string archive, const fs::path& shared,
                              const wheel::Policy& policy);

}  // namespace felloe::toolkit
