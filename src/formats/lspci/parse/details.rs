//! The lines below a function's heading: those of `-v` to `-vvv`, and the hex of `-x` to `-xxxx`.

use super::{Function, split_ids};
use crate::model::{
    Acs, Bar, Bytes, ConfigSpace, Lanes, MegatransfersPerSecond, PcieLink, Redirects, Text, hex,
    limits, thousandths,
};
use crate::parse::{config_space, dmi};

pub(super) const ALL_ONES: ConfigSpace =
    ConfigSpace { responds: false, has_acs: false, acs_redirects: None, acs_control: None };
const RESPONDS: ConfigSpace = ConfigSpace { responds: true, ..ALL_ONES };

/// The word after `key`, up to a space or a comma.
fn after<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    text.split_once(key)?.1.split([' ', ',', '\t']).next()
}

pub(super) fn read(function: &mut Function, line: &str) {
    if line.starts_with("!!! Unknown header type 7f") {
        function.config = Some(ALL_ONES);
    }
    if line.starts_with("Memory at") || line.starts_with("I/O ports at") {
        function.is_verbose = true;
    }
    // An expansion ROM or I/O ports often go without an address, and nothing needs them.
    function.has_unassigned_bar |= line.contains("Memory at <unassigned>");
    if !function.may_be_another {
        function.slot_number = function.slot_number.or(slot_number(line));
    }
    let Some((key, value)) = line.split_once(':') else { return };
    if key.len() <= 3 && hex::<usize>(key) == Some(function.hex.len()) {
        let bytes = value.split(' ').filter_map(|byte| u8::from_str_radix(byte, 16).ok());
        function.hex.extend(bytes.take(16));
        return;
    }
    let value = value.trim();
    let numa_node = |text: &str| {
        text.parse().ok().filter(|node: &crate::model::NumaId| limits::NUMA_ID.allows(node.get()))
    };
    match key {
        "Control" | "Flags" if !function.is_verbose || value.contains("BusMaster") => {
            function.is_verbose = true;
            function.config.get_or_insert(RESPONDS);
            function.is_disabled |= value.contains("Mem- BusMaster-");
            function.numa_node =
                function.numa_node.or(after(value, "NUMA node ").and_then(numa_node));
            function.iommu_group = function
                .iommu_group
                .or(after(value, "IOMMU group ").and_then(|group| group.parse().ok()));
        }
        "Subsystem" => function.subsystem = split_ids(value).1,
        "Physical Slot" | "DeviceName" | "[SN] Serial number" | "[PN] Part number"
            if function.may_be_another => {}
        "Physical Slot" => function.physical_slot = dmi::stated(value),
        "DeviceName" => function.label = dmi::stated(value),
        "[SN] Serial number" => function.serial = dmi::stated(value),
        "[PN] Part number" => function.part_number = dmi::stated(value),
        "NUMA node" => function.numa_node = numa_node(value),
        "IOMMU group" => function.iommu_group = value.parse().ok(),
        "Bus" => function.secondary_bus = after(value, "secondary=").and_then(hex),
        "Kernel driver in use" => function.driver = Some(Text::name(value)),
        "LnkCap" => function.max_link = link(value),
        "LnkSta" => function.link = link(value),
        "Capabilities" => capability(function, value),
        "ACSCtl" => {
            let config = function.config.get_or_insert(RESPONDS);
            config.acs_redirects = Some(Redirects {
                requests: value.contains("ReqRedir+"),
                completions: value.contains("CmpltRedir+"),
            });
            config.has_acs = true;
            config.acs_control = acs_control(value);
        }
        // The regions of a capability, such as those of SR-IOV, state no size.
        _ => function.bars.extend(bar(key, value).filter(|_| function.bars.len() < 6)),
    }
}

/// `Slot #21, PowerLimit 75W; Interlock- NoCompl+`.
pub(crate) fn slot_number(line: &str) -> Option<u16> {
    line.strip_prefix("Slot #")?.split_once(',')?.0.trim().parse().ok()
}

/// `None` where the line is cut short.
fn acs_control(flags: &str) -> Option<Acs> {
    let flag = |name| match flags.split_whitespace().find_map(|flag| flag.strip_prefix(name))? {
        "+" => Some(true),
        "-" => Some(false),
        _ => None,
    };
    Some(Acs {
        source_validation: flag("SrcValid")?,
        translation_blocking: flag("TransBlk")?,
        request_redirect: flag("ReqRedir")?,
        completion_redirect: flag("CmpltRedir")?,
        upstream_forwarding: flag("UpstreamFwd")?,
        egress_control: flag("EgressCtrl")?,
        direct_translated: flag("DirectTrans")?,
    })
}

fn capability(function: &mut Function, value: &str) {
    if let Some((_, subsystem)) = value.split_once("Subsystem: ") {
        function.subsystem = split_ids(subsystem).1;
    }
    // The extended capabilities are in view, and so would ACS be. Its own line follows at `-vv`.
    let is_extended = value.find(['v', ']']).is_some_and(|end| end > 3) && value.starts_with('[');
    if let Some(config) = function.config.as_mut().filter(|_| is_extended) {
        if value.contains("Access Control Services") {
            config.acs_redirects = None;
            function.has_acs = true;
        } else if !function.has_acs {
            config.acs_redirects = Some(Redirects::default());
        }
    }
}

/// `Speed 2.5GT/s (downgraded), Width x16 (ok)`.
fn link(text: &str) -> Option<PcieLink> {
    let speed =
        after(text, "Speed ").and_then(|speed| thousandths(speed.strip_suffix("GT/s")?).ok());
    let width = after(text, "Width x")
        .and_then(|lanes| lanes.parse().ok())
        .filter(|lanes| (1..=32).contains(lanes));
    PcieLink { speed: speed.map(MegatransfersPerSecond), width: width.map(Lanes) }.known()
}

/// `Region 1: Memory at 7000000000 (64-bit, prefetchable) [size=16G]`.
fn bar(key: &str, value: &str) -> Option<Bar> {
    let index = key.strip_prefix("Region ")?.parse().ok().filter(|index| *index < 6)?;
    let (size, _) = value.split_once("[size=")?.1.split_once(']')?;
    let digits = size.trim_end_matches(['K', 'M', 'G', 'T']);
    let shift = match &size[digits.len()..] {
        "" => 0,
        "K" => 10,
        "M" => 20,
        "G" => 30,
        _ => 40,
    };
    Some(Bar { index, size: Bytes(digits.parse::<u64>().ok()?.checked_mul(1 << shift)?) })
}

/// Fills in from the hex dump what no line has said.
pub(super) fn read_hex(function: &mut Function) {
    let Ok(config) = config_space::config_space(&function.hex) else { return };
    if !config.responds
        || function.config.is_none_or(|stated| stated.responds && stated.acs_redirects.is_none())
    {
        function.config = Some(config);
    }
    let Some(header) = config_space::header(&function.hex).filter(|_| config.responds) else {
        return;
    };
    // A virtual function's own ids read as all ones.
    function.id = function.id.or(Some(header.id).filter(|id| id.vendor.get() != 0xffff));
    function.class = Some(header.class);
    function.secondary_bus = function.secondary_bus.or(header.secondary_bus);
    function.link = function.link.or(header.link);
    function.max_link = function.max_link.or(header.max_link);
    function.is_disabled |= header.is_disabled;
    let slot = config_space::port_slot(&function.hex);
    function.slot_number = function.slot_number.or(slot.map(|slot| slot.number));
}
