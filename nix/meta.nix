# withMeta DESCRIPTION MAIN_PROGRAM PACKAGE: what `nix search` and `nix run` read. The licence is
# oldiron's own; a bundle's licenses/ directory has those of its parts.
description: mainProgram: package:
package
// {
  meta = {
    inherit description;
    platforms = [ "x86_64-linux" ];
    license = {
      spdxId = "MIT";
      fullName = "MIT License";
      free = true;
    };
  }
  // (if mainProgram == null then { } else { inherit mainProgram; });
}
