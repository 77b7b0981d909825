//! A real kernel under QEMU, with two NUMA nodes, a PCIe switch and an IOMMU.

use std::path::Path;

use super::{Tree, shell};

const MACHINE: &str = "-accel tcg -M q35,kernel-irqchip=split -m 1G -smp 4,sockets=2 -nodefaults -nic none -display \
     none -serial stdio -serial file:results.tar.gz -no-reboot -device intel-iommu -object \
     memory-backend-ram,id=m0,size=512M -numa node,nodeid=0,cpus=0-1,memdev=m0 -object \
     memory-backend-ram,id=m1,size=512M -numa node,nodeid=1,cpus=2-3,memdev=m1 -device \
     pxb-pcie,id=h0,bus_nr=32,numa_node=0,bus=pcie.0 -device \
     pcie-root-port,id=r0,bus=h0,chassis=1 -device x3130-upstream,id=u0,bus=r0 -device \
     xio3130-downstream,id=d0,bus=u0,chassis=2 -device xio3130-downstream,id=d1,bus=u0,chassis=3 \
     -device bochs-display,bus=d0,romfile= -device e1000e,bus=d1,romfile= -device \
     pxb-pcie,id=h1,bus_nr=128,numa_node=1,bus=pcie.0 -device \
     pcie-root-port,id=r1,bus=h1,chassis=4 -device bochs-display,bus=r1,romfile= -append \
     'console=ttyS0 quiet intel_iommu=on panic=-1'";

const INIT: &str = r#"#!/busybox sh
/busybox mkdir -p /proc /sys /dev /out/root /out/user
/busybox --install -s /bin
mount -t proc p /proc; mount -t sysfs s /sys; mount -t devtmpfs d /dev
chmod 777 /out/*; hostname qemu
echo 1 > /proc/sys/kernel/dmesg_restrict
for who in root user; do su $who -c "cd /out/$who; sh /commands"; done
stty -F /dev/ttyS1 raw; tar cz -C /out root user > /dev/ttyS1; poweroff -f
"#;

/// Boots `GPUTOPO_KERNEL` with `programs` and their libraries, and runs `commands` as root and as
/// a user. Returns the files that they wrote, below `root` and `user`.
pub fn run(work: &Path, programs: &[&str], commands: &str) -> Tree {
    let kernel = std::env::var("GPUTOPO_KERNEL").expect("set GPUTOPO_KERNEL");
    let mut files = Tree::default();
    files
        .set("root/init", INIT)
        .set("root/commands", commands)
        .set("root/etc/passwd", "root::0:0::/:/bin/sh\nuser::1000:1000::/:/bin/sh\n");
    files.write(work);
    let mut steps =
        vec![format!("cd '{}' && mkdir -p root/bin && cp /bin/busybox root/", work.display())];
    for program in programs {
        steps.push(format!("cp '{program}' root/bin/"));
        steps.push(format!("ldd '{program}' | grep -o '/[^ ]*' | xargs -r cp --parents -t root"));
    }
    steps.push("chmod -R a+rx root && (cd root && find . | cpio -o -H newc) > initrd".into());
    steps.push(format!(
        "timeout 600 qemu-system-x86_64 {MACHINE} -kernel '{kernel}' -initrd initrd"
    ));
    let console = shell(&steps.join(" && ")).ok();
    eprintln!("{console}");
    Tree::untar(&std::fs::read(work.join("results.tar.gz")).unwrap())
}
