# The programs of llama.cpp that a bundle holds. Each has a `name` and the C++ function that is its
# `entry`. Either a CMake `target` defines that function, or it is made of the `main` of a file.
builtins.fromJSON (builtins.readFile ../crates/launcher/programs.json)
