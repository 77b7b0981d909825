//! Packs the product names of `pci.ids` into a table without pointers.
//!
//! The `pci-ids` crate's own tables hold so many that relocating them doubles the command's
//! start-up time.

fn main() {
    println!("cargo::rerun-if-changed=src/build.rs");
    #[cfg(feature = "names")]
    write_pci_names();
}

#[cfg(feature = "names")]
fn write_pci_names() {
    let devices = pci_ids::Vendors::iter().flat_map(pci_ids::Vendor::devices);
    let sorted: std::collections::BTreeMap<_, _> =
        devices.map(|device| (device.as_vid_pid(), device.name())).collect();
    let mut names = String::new();
    let mut index = Vec::new();
    for (ids, name) in sorted {
        index.push((ids, names.len(), names.len() + name.len()));
        names += name;
    }
    let source = format!(
        "pub static INDEX: &[((u16, u16), u32, u32)] = &{index:?};\npub static NAMES: &str = \
         {names:?};\n"
    );
    let out_dir = std::env::var_os("OUT_DIR").expect("cargo sets OUT_DIR");
    std::fs::write(std::path::Path::new(&out_dir).join("pci_names.rs"), source)
        .expect("OUT_DIR is writable");
}
