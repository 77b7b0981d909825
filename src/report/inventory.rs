//! A row for each GPU and NIC.

use crate::model::{Bytes, Device, Gpu, Nic};

pub(super) struct Column {
    /// Its heading in CSV, and on a page.
    #[cfg_attr(not(feature = "listings"), allow(dead_code))]
    pub key: &'static str,
    #[cfg_attr(not(feature = "html"), allow(dead_code))]
    pub title: &'static str,
    pub value: fn(Device<'_>) -> Option<String>,
}

const fn column(
    key: &'static str,
    title: &'static str,
    value: fn(Device<'_>) -> Option<String>,
) -> Column {
    Column { key, title, value }
}

fn text(value: Option<impl ToString>) -> Option<String> {
    value.map(|value| value.to_string())
}

pub(super) const OF_DEVICE: [Column; 14] = [
    column("device", "Device", |it| Some(it.label())),
    column("address", "Address", |it| text(it.address())),
    column("model", "Model", |it| text(it.model())),
    column("physical_slot", "Slot", |it| text(it.physical_slot())),
    column("module_id", "Module", |it| text(it.as_gpu()?.module_id())),
    column("serial", "Serial", |it| text(it.serial())),
    column("part_number", "Part number", |it| text(it.part_number())),
    column("firmware", "Firmware", |it| {
        text(it.as_gpu().and_then(Gpu::vbios).or(it.as_nic().and_then(Nic::firmware)))
    }),
    column("memory", "Memory", |it| it.as_gpu()?.memory().map(Bytes::rounded)),
    column("numa_node", "NUMA", |it| text(it.numa_node())),
    column("link", "Link", |it| text(it.slot_link())),
    column("state", "State", |it| {
        let ports =
            || it.as_nic()?.ports()?.iter().map(|port| port.state()).collect::<Option<Vec<_>>>();
        text(it.as_gpu().and_then(Gpu::state)).or_else(|| Some(crate::model::join(ports()?, " ")))
    }),
    column("uuid", "UUID", |it| text(it.as_gpu()?.uuid())),
    column("guid", "GUID", |it| text(it.as_nic()?.guid())),
];

#[cfg(feature = "listings")]
pub(super) mod csv {
    use super::OF_DEVICE;
    use crate::model::Topology;

    const OF_NODE: [&str; 7] = ["node", "host", "vendor", "product", "bios", "driver", "kind"];

    pub fn heading() -> String {
        write([OF_NODE
            .into_iter()
            .chain(OF_DEVICE.map(|column| column.key))
            .map(String::from)
            .collect()])
    }

    pub fn rows(node: &str, topology: &Topology) -> String {
        let host = topology.host();
        write(topology.devices().map(|device| {
            let kind = if device.is_gpu() { "gpu" } else { "nic" };
            let of_node = [
                Some(node),
                host.name(),
                host.vendor(),
                host.product(),
                host.bios(),
                host.driver(),
                Some(kind),
            ];
            let own = OF_DEVICE.iter().map(|column| (column.value)(device));
            let cells = of_node.into_iter().map(|cell| cell.map(String::from)).chain(own);
            cells.map(|cell| as_text(cell.unwrap_or_default())).collect()
        }))
    }

    /// A spreadsheet takes a cell that starts so for a formula, quoted or not. Some split at `;`.
    fn as_text(cell: String) -> String {
        let guard = |part: &str| match part
            .trim_start_matches([' ', '"'])
            .starts_with(['=', '+', '-', '@'])
        {
            true => format!("'{part}"),
            false => part.into(),
        };
        crate::model::join(cell.split(';').map(guard), ";")
    }

    fn write(rows: impl IntoIterator<Item = Vec<String>>) -> String {
        let mut writer = ::csv::Writer::from_writer(Vec::new());
        for row in rows {
            // Writing rows of one length to memory cannot fail.
            let _ = writer.write_record(row);
        }
        String::from_utf8_lossy(&writer.into_inner().unwrap_or_default()).into_owned()
    }
}
