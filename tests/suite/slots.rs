//! Which slot a card is said to be in, and when none is.

use serde_json::{Value, json};

use crate::common::nvidia::K80;
use crate::common::{Tree, each, run_on};
use crate::sketch::{L40S, Sketch};

/// The config space of a port whose Slot Capabilities hold `number`, with `bus` below it.
pub fn port_config(number: u32, bus: u8) -> Vec<u8> {
    let mut bytes = vec![0; 256];
    bytes[..4].copy_from_slice(&[0x86, 0x80, 0x30, 0x20]);
    bytes[0x06] = 0x10; // it has capabilities
    bytes[0x0e] = 1; // it is a bridge
    bytes[0x19] = bus;
    bytes[0x34] = 0x40;
    bytes[0x40..0x44].copy_from_slice(&[0x10, 0, 0x42, 0x01]); // a root port, with a slot
    bytes[0x54..0x58].copy_from_slice(&(number << 19).to_le_bytes());
    bytes
}

/// SMBIOS's entry of type 9, for function 0 of device 0 on `bus`.
fn smbios_slot(name: &str, bus: u8) -> Vec<u8> {
    let mut bytes = vec![0; 0x11];
    bytes[..2].copy_from_slice(&[9, 0x11]);
    bytes[0x04] = 1;
    bytes[0x0f] = bus;
    [&bytes, name.as_bytes(), &[0, 0]].concat()
}

/// The V100 machine, with these numbers on the ports above its GPUs.
pub fn numbered(numbers: [u32; 4]) -> Tree {
    let mut tree = Tree::testdata("v100");
    for (number, bus) in numbers.into_iter().zip([0x18, 0x3b, 0x86, 0xaf]) {
        tree.set_config(&format!("{:02x}:00.0", bus - 1), port_config(number, bus));
    }
    tree
}

fn kernel_slot<'t>(tree: &'t mut Tree, name: &str, address: &str) -> &'t mut Tree {
    tree.set(format!("sys/bus/pci/slots/{name}/address"), address)
}

fn slots(tree: &Tree) -> Value {
    each(&tree.json("list")["gpus"], "/physical_slot")
}

#[test]
fn the_best_source_names_the_slot_and_a_capture_and_a_dump_keep_it() {
    let mut tree = numbered([24, 21, 23, 0]);
    kernel_slot(&mut tree, "7", "0000:18:00");
    kernel_slot(&mut tree, "8", "0000:3b:00");
    tree.set("sys/firmware/dmi/entries/9-0/raw", smbios_slot("CPU1 SLOT2", 0x18))
        .set_pci("86:00.0", "label=Slot 99")
        .set_pci("af:00.0", "label=PCIe Slot 4");
    let captured = crate::common::tree::capture(&tree.machine().unwrap(), Default::default());
    for input in [tree.tar(), captured, tree.run("dump").ok().into_bytes()] {
        let gpus = &run_on(&input, "list --json").json()["gpus"];
        assert_eq!(each(gpus, "/physical_slot"), json!(["CPU1 SLOT2", "8", "23", "PCIe Slot 4"]));
        assert_eq!(
            each(gpus, "/physical_slot_source"),
            json!(["smbios", "kernel", "port", "label"])
        );
    }
}

#[test]
fn smbios_may_name_the_port_above_the_card() {
    let mut tree = Tree::testdata("v100");
    tree.set("sys/firmware/dmi/entries/9-0/raw", smbios_slot("RISER1", 0x3a))
        .set("sys/firmware/dmi/entries/9-1/raw", smbios_slot("RISER2", 0x5d));
    assert_eq!(slots(&tree), json!([null, "RISER1", null, null]));
    assert_eq!(each(&tree.json("list")["nics"], "/physical_slot"), json!(["RISER2", "RISER2"]));
}

#[test]
fn a_name_that_could_mean_two_places_names_neither() {
    assert_eq!(slots(&numbered([5, 5, 6, 0])), json!([null, null, "6", null]));

    let mut tree = Tree::testdata("v100");
    for (name, address) in [("3", "0000:18:00"), ("3-1", "0000:3b:00"), ("4", "0000:86:00")] {
        kernel_slot(&mut tree, name, address);
    }
    kernel_slot(&mut tree, "5", "0000:af").set_pci("af:00.0", "label=Onboard - Other");
    assert_eq!(slots(&tree), json!([null, null, "4", null]));
}

#[test]
fn two_cards_are_never_in_one_slot() {
    let mut tree = numbered([5, 2, 3, 4]);
    tree.set("sys/firmware/dmi/entries/9-0/raw", smbios_slot("Slot 2", 0x18));
    assert_eq!(slots(&tree), json!([null, null, "3", "4"]));
}

#[test]
fn a_hypervisors_slots_are_no_positions() {
    let mut sketch = Sketch::with_gpus(L40S, 1);
    kernel_slot(&mut sketch.tree, "22", "0000:01:00");
    assert_eq!(slots(&sketch.tree), json!(["22"]));
    assert_eq!(slots(&sketch.guest().tree), json!([null]));
}

#[test]
fn the_number_that_a_plx_port_comes_with_is_no_slot() {
    let mut sketch = Sketch::with_gpus(L40S, 2);
    sketch.tree.set_config("00:01.0", port_config(65, 1)).set_config("00:02.0", port_config(7, 2));
    assert_eq!(slots(&sketch.tree), json!([null, "7"]));
}

#[test]
fn the_gpus_of_one_card_are_in_the_slot_of_its_switch() {
    let behind_switch = |id| {
        let mut sketch = Sketch::new();
        let root = sketch.root(0);
        let switch = sketch.switch(&root);
        sketch.gpu(&switch, id);
        sketch.gpu(&switch, id);
        kernel_slot(&mut sketch.tree, "3", "0000:01:00");
        slots(&sketch.tree)
    };
    assert_eq!(behind_switch(K80), json!(["3", "3"]));
    assert_eq!(behind_switch(L40S), json!([null, null]));
}

#[test]
fn dmidecode_names_the_machine_and_its_slots_and_a_capture_keeps_no_serial_of_it() {
    let saved = "# dmidecode 3.3\nSMBIOS 3.2.0 present.\n\n\
        Handle 0x0000, DMI type 0, 26 bytes\nBIOS Information\n\tVendor: Acme\n\tVersion: 2.7\n\n\
        Handle 0x0001, DMI type 1, 27 bytes\nSystem Information\n\tManufacturer: Acme\n\
        \tProduct Name: G400\n\tSerial Number: ZZSERIAL\n\n\
        Handle 0x0900, DMI type 9, 17 bytes\nSystem Slot Information\n\tDesignation: PCIe Slot 6\n\
        \tCurrent Usage: In Use\n\tBus Address: 0000:86:00.0\n\n";
    for saved in [saved.to_owned(), saved.replace('\n', "\r\n").replace('\t', "    ")] {
        let machine = Tree::testdata("v100").machine().unwrap().import(saved.as_bytes()).unwrap();
        let captured = crate::common::tree::capture(&machine, Default::default());
        assert!(!Tree::untar(&captured).text(crate::common::tree::MANIFEST).contains("ZZ"));
        let list = run_on(&captured, "list --json").json();
        assert_eq!(each(&list["gpus"], "/physical_slot"), json!([null, null, "PCIe Slot 6", null]));
        let host = ["vendor", "product", "bios"].map(|key| list["host"][key].clone());
        assert_eq!(host, ["Acme", "G400", "2.7"]);
    }
}
