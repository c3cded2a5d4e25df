# What a Python wheel holds beside python/billhook: the library, inside the package, and the command.

# A wheel has no symbolic links, so the file takes the name that the package loads.
install(PROGRAMS $<TARGET_FILE:billhook_shared> DESTINATION billhook RENAME libbillhook.so)
install(PROGRAMS "${PROJECT_BINARY_DIR}/billhook" DESTINATION "${SKBUILD_SCRIPTS_DIR}")
