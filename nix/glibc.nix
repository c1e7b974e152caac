# A glibc and nothing else, for running bundles where there is no /lib64. Returns the path of its loader.
{ run }:
prefix:
let
  directory = run "glibc" { inherit prefix; } ''
    mkdir "$out"
    cp -L "$prefix"/x86_64-conda-linux-gnu/sysroot/lib64/{ld-linux-x86-64,lib{c,m,dl,rt,pthread,util,resolv,nss_dns,nss_files}}.so.? "$out"
  '';
in
"${directory}/ld-linux-x86-64.so.2"
