# The linters for shell, Python and C++.
{
  run,
  lock,
  prefixes,
  llamaSource,
}:
run "lint"
  {
    tools = [ prefixes.linters ];
    inherit (prefixes) linters;
    llama = llamaSource lock.defaults.llama-cpp;
    src = builtins.path {
      name = "source";
      path = ./..;
      filter =
        path: type:
        if type == "directory" then
          builtins.match "target|dist|[.]git|[.].*_cache" (baseNameOf path) == null
        else
          builtins.match ".*([.](sh|py|cpp|h)|/ruff.toml|/scripts/[^/]*|/[.]ci/run)" path != null;
    };
  }
  ''
    enter "$src"
    shellcheck --external-sources .ci/run scripts/* $(find . -name '*.sh')
    ruff check
    ruff format --check
    export PYTHONPATH=$linters/lib/python3.12/site-packages:$linters/site-packages
    MYPYPATH=$llama/gguf-py python3 -m mypy --strict --follow-imports=silent --implicit-reexport $(find . -name '*.py')
    # It looks for its rules beside itself.
    cp "$linters/bin/cppcheck" . && ln -s "$linters"/share/Cppcheck/* .
    ./cppcheck --quiet --error-exitcode=1 --std=c++23 --language=c++ --enable=warning,performance,portability checks engine kernels
    touch "$out"
  ''
