# shellcheck shell=bash disable=SC2154
# llvm-config asks for libxml2, which only LLVM's Windows tools call.
ar rc "$TMPDIR/libxml2.a"
install_driver "$stock"
for fix in $fixes; do
  patch -p1 --fuzz=0 --directory=.. --input="$fix"
done
install_driver "$out"
