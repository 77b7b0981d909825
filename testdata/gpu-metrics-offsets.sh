#!/bin/bash
# Prints where the C compiler puts the fields of each gpu_metrics struct of a kernel's source.
# usage: gpu-metrics-offsets.sh LINUX/drivers/gpu/drm/amd/include/kgd_pp_interface.h
set -euo pipefail
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
{
    printf '#include <%s.h>\n' stddef stdint stdio
    grep -E '^#define (NUM|MAX)_' "$1"
    sed -n '/^struct \(metrics_table_header\|gpu_metrics_v[0-9_]*\) {/,/^};/p' "$1"
    echo 'int main(void) {'
    awk '/^struct gpu_metrics_v.* \{/ {
            name = $2
            printf "printf(\"%s size=%%zu\", sizeof(struct %s));\n", substr(name, 14), name
        }
        name && $2 ~ /^(current_(gfxclk|uclk)|average_(gfxclk|uclk)_frequency|temperature_(edge|hotspot|gfx)|(average|curr)_socket_power)[;[]/ {
            sub(/[;[].*/, "", $2)
            printf "printf(\" %s=%%zu\", offsetof(struct %s, %s));\n", $2, name, $2
        }
        name && /^};/ { print "puts(\"\");"; name = "" }' "$1"
    echo '}'
} >"$work/offsets.c"
cc -o "$work/offsets" "$work/offsets.c"
"$work/offsets"
