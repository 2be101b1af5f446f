#!/bin/sh
# Stands before each compiler of a build. It is called sccache, as Meson and many projects look for
# one. Outside felloe's job it only starts the compiler, so a build tree that names it stays usable.
case $1 in -*) exec "${FELLOE_SCCACHE:-false}" "$@" ;; esac
case "$PWD/ $* " in
  # A build system's probes are quick, and have another name each time.
  */CMakeScratch/* | */CMakeTmp/* | */meson-private/*) ;;
  *" -c "* | *" -dc "* | *" --compile "* | *" --device-c "*) eval "exec $FELLOE_LAUNCHER \"\$@\"" ;;
esac
exec "$@"
