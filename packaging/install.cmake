# What `cmake --install` and the wheel hold: the program, and the files that it prints for other
# programs.
include(GNUInstallDirs)

if(SKBUILD)
  set(programs ${SKBUILD_PLATLIB_DIR}/felloe/bin)
  set(data ${SKBUILD_DATA_DIR}/share)
  set(pages ${data}/man)
else()
  set(programs ${CMAKE_INSTALL_BINDIR})
  set(data ${CMAKE_INSTALL_DATADIR})
  set(pages ${CMAKE_INSTALL_MANDIR})
endif()

install(TARGETS felloe DESTINATION ${programs})

# Installs what `felloe <arguments>` prints as `name` in `folder`.
function(felloe_install_printed folder name)
  if(CMAKE_CROSSCOMPILING AND NOT CMAKE_CROSSCOMPILING_EMULATOR)
    return()
  endif()
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share)
  add_custom_command(TARGET felloe POST_BUILD COMMAND felloe ${ARGN} > share/${name}
                     BYPRODUCTS share/${name} VERBATIM)
  install(FILES ${PROJECT_BINARY_DIR}/share/${name} DESTINATION ${folder})
endfunction()

felloe_install_printed(${data}/bash-completion/completions felloe completion bash)
felloe_install_printed(${data}/zsh/site-functions _felloe completion zsh)
felloe_install_printed(${data}/fish/vendor_completions.d felloe.fish completion fish)
felloe_install_printed(${data}/felloe felloe.schema.json schema)
felloe_install_printed(${pages}/man1 felloe.1 manual)
felloe_install_printed(${pages}/man5 felloe.toml.5 manual felloe.toml)
