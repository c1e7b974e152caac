# shellcheck shell=bash
# Fails, naming the setting, where the sandbox does not show the GPU.
for path in /dev/dri /sys/dev/char /sys/devices /sys/bus/pci; do
  if [[ ! -d $path ]]; then
    echo "the sandbox has no $path. Add to nix.conf:"
    echo "  extra-sandbox-paths = /dev/dri /sys/dev/char /sys/devices /sys/bus/pci"
    exit 1
  fi
done
for node in /dev/dri/renderD*; do
  if [[ -r $node && -w $node ]]; then
    return
  fi
done
echo "the build users cannot open a render node, because the sandbox drops the render group. Run:"
echo "  sudo setfacl -m g:nixbld:rw /dev/dri/renderD*"
exit 1
