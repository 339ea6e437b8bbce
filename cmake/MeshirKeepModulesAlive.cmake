# In upstream's bindings, a handle to a nested op dangles once Python collects
# its module. This compiles our copy of them with each handle owning a reference
# to the module that the op was in when the handle was made or inserted. It
# also lets a thread be ended inside a `with` block; see bindings/Threads.h.

function(meshir_keep_modules_alive)
  set(support MLIRPythonExtension.MLIRPythonSupport)
  get_target_property(sources ${support} INTERFACE_SOURCES)
  set(original ${sources})
  list(FILTER original INCLUDE REGEX "/IRCore\\.cpp$")
  file(READ "${original}" code)

  set(anchors
    "unownedOperation->handle = unownedOperation.getObject()"
    "\n  attached = true")
  set(handles "unownedOperation.get()" "this")
  foreach(anchor handle IN ZIP_LISTS anchors handles)
    string(FIND "${code}" "${anchor};" position)
    if(position EQUAL -1)
      message(FATAL_ERROR "${original} has changed: it lacks `${anchor}`.")
    endif()
    string(REPLACE "${anchor};" "${anchor};
  ${handle}->parentKeepAlive = ::meshir::findOwningModule(
      ${handle}->operation, ${handle}->getContext()->liveModules);" code "${code}")
  endforeach()

  set(stack "thread_local std::vector<PyThreadContextEntry>")
  if(NOT code MATCHES "${stack}")
    message(FATAL_ERROR "${original} has changed: it lacks `${stack}`.")
  endif()
  string(REPLACE "${stack}" "thread_local ::meshir::ContextStack<PyThreadContextEntry>" code "${code}")

  # Copying keeps the timestamp of a file that did not change.
  set(patched "${CMAKE_CURRENT_BINARY_DIR}/IRCore.cpp")
  file(WRITE "${patched}.new" "#include \"python/bindings/OwningModule.h\"
#include \"python/bindings/Threads.h\"
${code}")
  file(COPY_FILE "${patched}.new" "${patched}" ONLY_IF_DIFFERENT)
  list(REMOVE_ITEM sources "${original}")
  set_property(TARGET ${support} PROPERTY INTERFACE_SOURCES ${sources} "${patched}")
endfunction()
