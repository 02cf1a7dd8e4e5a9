# Everything below is the same for every answer.

function(flagtune_tune_source target source flags)
  get_target_property(folder ${target} SOURCE_DIR)
  get_filename_component(path "${source}" ABSOLUTE BASE_DIR "${folder}")
  if(NOT EXISTS "${path}")
    get_target_property(folder ${target} BINARY_DIR)
    get_filename_component(path "${source}" ABSOLUTE BASE_DIR "${folder}")
  endif()
  get_filename_component(real_path "${path}" REALPATH)
  get_property(own GLOBAL PROPERTY "flagtune ${real_path}")
  get_source_file_property(options "${path}" TARGET_DIRECTORY ${target} COMPILE_OPTIONS)
  get_source_file_property(more "${path}" TARGET_DIRECTORY ${target} COMPILE_FLAGS)
  get_source_file_property(done "${path}" TARGET_DIRECTORY ${target} FLAGTUNE_DONE)
  # A source's options follow its target's, so there the flags are given again.
  if((own OR options OR more) AND NOT done)
    set_property(SOURCE "${path}" TARGET_DIRECTORY ${target}
      APPEND PROPERTY COMPILE_OPTIONS ${flags} ${own})
    set_property(SOURCE "${path}" TARGET_DIRECTORY ${target} PROPERTY FLAGTUNE_DONE ON)
  endif()
endfunction()

function(flagtune_tune_folder folder flags)
  get_property(targets DIRECTORY "${folder}" PROPERTY BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    get_target_property(type ${target} TYPE)
    if(type MATCHES "^(EXECUTABLE|(STATIC|SHARED|MODULE|OBJECT)_LIBRARY)$")
      # The options of the last library come last, and this does not pass it on to dependents.
      set_property(TARGET ${target} APPEND PROPERTY LINK_LIBRARIES flagtune::flags)
      get_target_property(sources ${target} SOURCES)
      list(FILTER sources EXCLUDE REGEX "[$]<|-NOTFOUND$")
      foreach(source IN LISTS sources)
        flagtune_tune_source(${target} "${source}" "${flags}")
      endforeach()
    endif()
  endforeach()
  get_property(subfolders DIRECTORY "${folder}" PROPERTY SUBDIRECTORIES)
  foreach(subfolder IN LISTS subfolders)
    flagtune_tune_folder("${subfolder}" "${flags}")
  endforeach()
endfunction()

function(flagtune_tune)
  get_property(flags GLOBAL PROPERTY flagtune_flags)
  get_property(languages GLOBAL PROPERTY flagtune_languages)
  set(libraries ${flags})
  list(FILTER libraries INCLUDE REGEX "^-l")
  # As one SHELL: group, since CMake drops options that it has seen before.
  list(TRANSFORM flags REPLACE "([^-A-Za-z0-9_=+.,:/])" "\\\\\\1" OUTPUT_VARIABLE group)
  list(JOIN group " " group)
  string(REPLACE ">" "$<ANGLE-R>" group "SHELL:${group}")
  add_library(flagtune::flags INTERFACE IMPORTED GLOBAL)
  set_target_properties(flagtune::flags PROPERTIES
    INTERFACE_COMPILE_OPTIONS "$<$<COMPILE_LANGUAGE:${languages}>:${group}>"
    INTERFACE_LINK_OPTIONS "${group}"
    INTERFACE_LINK_LIBRARIES "${libraries}")
  flagtune_tune_folder("${CMAKE_SOURCE_DIR}" "${flags}")
endfunction()

cmake_language(DEFER DIRECTORY "${CMAKE_SOURCE_DIR}" CALL flagtune_tune)
cmake_policy(POP)
