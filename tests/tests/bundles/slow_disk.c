// Delays the last step by which Mesa writes each file of its cache.
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

int rename(const char* from, const char* to) {
  sleep(1);
  return renameat(AT_FDCWD, from, AT_FDCWD, to);
}
