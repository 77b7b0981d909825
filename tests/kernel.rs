//! A real kernel under QEMU, with two NUMA nodes, a PCIe switch and an IOMMU.

mod common;

use std::path::Path;

use common::{Tree, run_from, shell};
use serde_json::{Value, json};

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

/// By the line above, 23 and 24 share the switch on node 0, and 81 is alone on node 1.
const COMMANDS: [&str; 9] = [
    "path 23:00.0 24:00.0",
    "path 23:00.0 81:00.0",
    "dump",
    "list",
    "tree --all",
    "matrix",
    "check",
    "clocks",
    "procs",
];

fn boot(work: &Path) -> Tree {
    let [binary, kernel] = ["GPUTOPO_STATIC", "GPUTOPO_KERNEL"]
        .map(|name| std::env::var(name).unwrap_or_else(|_| panic!("set {name}")));
    let commands: String = COMMANDS
        .iter()
        .enumerate()
        .map(|(at, args)| format!("/gputopo {args} --json > {at}.json\n"))
        .collect();
    let init = "#!/busybox sh\n/busybox mkdir -p /bin /proc /sys /dev /out/root \
                /out/user\n/busybox --install -s /bin\nmount -t proc p /proc; mount -t sysfs s \
                /sys; mount -t devtmpfs d /dev; chmod 777 /out/*; hostname qemu\nfor who in root \
                user; do su $who -c \"cd /out/$who; sh /commands; /gputopo capture --processes -o \
                capture.tar.gz\"; done\nstty -F /dev/ttyS1 raw; tar cz -C /out root user > \
                /dev/ttyS1; poweroff -f\n";
    let mut files = Tree::default();
    files
        .set("root/init", init)
        .set("root/commands", commands)
        .set("root/etc/passwd", "root::0:0::/:/bin/sh\nuser::1000:1000::/:/bin/sh\n");
    files.write(work);
    let pack = format!(
        "cp /bin/busybox '{binary}' root/ && chmod -R a+rx root && (cd root && find . | cpio -o \
         -H newc) > initrd"
    );
    let qemu = format!("qemu-system-x86_64 {MACHINE} -kernel '{kernel}' -initrd initrd");
    let console = shell(&format!("cd '{}' && {pack} && timeout 600 {qemu}", work.display())).ok();
    println!("{console}");
    Tree::untar(&std::fs::read(work.join("results.tar.gz")).unwrap())
}

#[test]
#[ignore = "needs QEMU, busybox-static and cpio; set GPUTOPO_KERNEL and GPUTOPO_STATIC"]
fn live_answers_match_the_machine_and_their_own_capture() {
    let work = Path::new(env!("CARGO_TARGET_TMPDIR")).join("kernel");
    let results = boot(&work);
    results.write(&work.join("results"));
    for (who, config_size) in [("root", 4096), ("user", 64)] {
        let live: Vec<Value> = (0..COMMANDS.len())
            .map(|at| serde_json::from_str(&results.text(&format!("{who}/{at}.json"))).unwrap())
            .collect();
        assert_eq!([&live[0]["pci"], &live[1]["pci"]], ["PIX", "SYS"]);
        let dump = &live[2];
        let function = |address: &str| {
            dump["functions"]
                .as_array()
                .unwrap()
                .iter()
                .find(|function| function["address"] == address)
                .unwrap()
        };
        let facts = |address| {
            json!([
                function(address)["numa_node"],
                function(address)["role"],
                function(address)["iommu_group"].is_number()
            ])
        };
        assert_eq!(
            ["0000:23:00.0", "0000:24:00.0", "0000:81:00.0"].map(facts),
            [json!([0, "display", true]), json!([0, "network", true]), json!([1, "display", true])]
        );
        assert_eq!(
            (common::each(&dump["numa_nodes"], "/cpus"), &dump["gpus"], &dump["warnings"]),
            (json!(["0-1", "2-3"]), &json!([]), &json!([]))
        );
        assert_eq!(live[8]["complete"], who == "root");

        let capture = work.join(format!("results/{who}/capture.tar.gz"));
        for (args, live) in COMMANDS.iter().zip(&live) {
            assert_eq!(
                &run_from(&capture, &format!("{args} --json")).json(),
                live,
                "{who}: {args}"
            );
        }
        let files = Tree::untar(&std::fs::read(&capture).unwrap());
        assert_eq!(files.bytes(&format!("{}/config", files.pci("24:00.0"))).len(), config_size);
        assert_eq!(
            gputopo::Machine::open(&capture).unwrap().view().unwrap().privileged(),
            Some(who == "root")
        );
    }
}
