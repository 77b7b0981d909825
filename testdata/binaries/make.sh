#!/bin/bash
# Compiles one empty kernel into each kind of container. It needs clang-22, clang-tools-22 and
# lld-22, and ptxas and fatbinary from CUDA 13.2.
set -euo pipefail
cd "$(dirname "$0")"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
echo 'extern "C" __attribute__((global)) void k(int *p) { *p = 1; }' >"$work/k.hip"
hip=(clang-22 -x hip --cuda-device-only -nogpulib -nogpuinc "$work/k.hip")
"${hip[@]}" --offload-arch=gfx90a --offload-arch=gfx1030 -o gfx90a-gfx1030.hipfb
for version in 2 3; do
    COMPRESSED_BUNDLE_FORMAT_VERSION=$version "${hip[@]}" --offload-compress \
        --offload-arch=gfx90a:xnack- --offload-arch=gfx11-generic -o compressed-$version.hipfb
done
"${hip[@]}" --no-gpu-bundle-output --offload-arch=gfx90a:sramecc+:xnack- -o bare.co

printf '.version 9.0\n.target sm_90a\n.address_size 64\n.visible .entry k() { ret; }\n' >"$work/k.ptx"
ptxas -arch sm_90a "$work/k.ptx" -o sm_90a.cubin
cp sm_90a.cubin "$work"
(cd "$work" && fatbinary --create=k.fatbin -64 --image3=kind=elf,sm=90a,file=sm_90a.cubin \
    --image3=kind=ptx,sm=90a,file=k.ptx)
cp "$work/k.fatbin" sm_90a.fatbin

# Two source files' bundles, of which only the first has gfx1030.
printf '.section .hip_fatbin,"a"\n.incbin "gfx90a-gfx1030.hipfb"\n.p2align 12\n.incbin "compressed-3.hipfb"\n' |
    clang-22 -c -x assembler - -o two-bundles.o
