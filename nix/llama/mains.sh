# shellcheck shell=bash disable=SC2086,SC2154
# Compiles each ENTRY=FILE of $mains, and renames its main to C++'s `int ENTRY(int, char**)`.
for main in $mains; do
  entry=${main%%=*}
  c++ $CXXFLAGS -march="$march" -ffile-prefix-map="$source"=llama.cpp -std=c++17 -O2 -DNDEBUG -fPIE -c \
    -I"$source"/{common,include,tools/mtmd,ggml/include,vendor} -o "$entry.o" "$source/${main#*=}"
  objcopy --redefine-sym "main=_Z${#entry}${entry}iPPc" "$entry.o"
done
mkdir -p "$out/lib"
ar rcs "$out/lib/libllama-mains.a" ./*.o
