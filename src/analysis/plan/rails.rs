//! The NICs that a job may use, and why it leaves out the others.

use std::collections::BTreeMap;

use super::nics::Distance;
use super::{Options, placement};
use crate::catalog;
use crate::model::{
    Device, Error, LinkLayer, MegabitsPerSecond, Nic, Port, Remedy, Topology, View, Warning, join,
};

/// One NIC, as far as it is on one link layer.
#[derive(Debug, Clone)]
pub(super) struct Rail<'t> {
    pub nic: Nic<'t>,
    pub layer: Option<LinkLayer>,
    /// Its ports on that layer that may be up.
    pub ports: Vec<&'t Port>,
    is_up: bool,
}

pub(super) struct Network<'t> {
    /// The usable ones, in address order.
    pub rails: Vec<Rail<'t>>,
    /// Those that the job would have used if they were sound, each with its fault.
    lost: Vec<(Nic<'t>, String)>,
    /// PCI distance is known to mislead, so no rank may be tied to a NIC.
    pub pairing_is_wrong: bool,
}

impl<'t> Rail<'t> {
    /// An adapter with a port of each kind is two rails.
    fn all_of(nic: Nic<'t>) -> Vec<Self> {
        let mut by_layer = BTreeMap::<_, Vec<_>>::new();
        for port in nic.ports().unwrap_or_default() {
            by_layer
                .entry(nic.link_layer(Some(port)))
                .or_default()
                .extend(port.may_be_up().then_some(port));
        }
        if by_layer.is_empty() {
            return vec![Self { nic, layer: nic.link_layer(None), ports: Vec::new(), is_up: true }];
        }
        by_layer
            .into_iter()
            .map(|(layer, ports)| Self { nic, layer, is_up: !ports.is_empty(), ports })
            .collect()
    }

    /// Its fastest port's rate.
    pub fn rate(&self) -> Option<MegabitsPerSecond> {
        self.ports.iter().filter_map(|port| port.rate()).max()
    }

    pub fn slot_rate(&self) -> Option<MegabitsPerSecond> {
        let rate = Device::from(self.nic).slot_link()?.bandwidth()?;
        Some(MegabitsPerSecond::new(rate.get().saturating_mul(8)))
    }

    /// Its ports that the site's own `NCCL_IB_HCA` allows, if there are any.
    fn within_site_list(mut self, view: &View) -> Option<Self> {
        let allows = |port| crate::analysis::hca::allows(view, self.nic.label(), port);
        if self.nic.kind() != crate::model::NicKind::Rdma || self.layer == Some(LinkLayer::Efa) {
            return Some(self);
        }
        if self.ports.is_empty() {
            return allows(1).then_some(self);
        }
        self.ports.retain(|port| allows(port.number()));
        (!self.ports.is_empty()).then_some(self)
    }

    /// What all of its ports carry together, in Mb/s. One that states nothing counts as 100 Gb/s.
    fn bandwidth(&self) -> u64 {
        let ports: u64 = self
            .ports
            .iter()
            .filter_map(|port| port.rate())
            .map(|rate| u64::from(rate.get()))
            .sum();
        let slot = self.slot_rate().map(|rate| u64::from(rate.get()));
        if ports == 0 { slot.unwrap_or(100_000) } else { ports.min(slot.unwrap_or(ports)) }
    }
}

fn labels(rails: &[Rail<'_>]) -> String {
    join(rails.iter().map(|rail| rail.nic.label()), ", ")
}

impl<'t> Network<'t> {
    pub fn of(
        topology: &'t Topology,
        view: &View,
        options: &Options,
        warnings: &mut Vec<Warning>,
    ) -> Result<Self, Error> {
        let wanted = wanted(topology, options, warnings)?;
        let (barred, reachable): (Vec<Nic<'t>>, Vec<_>) =
            wanted.iter().partition(|nic| nic.device_node().is_some_and(|node| view.bars(node)));
        let (rails, down): (Vec<_>, Vec<_>) = reachable
            .iter()
            .flat_map(|nic| Rail::all_of(*nic))
            .filter_map(|rail| rail.within_site_list(view))
            .partition(|rail| rail.is_up);
        if !wanted.is_empty() && rails.is_empty() {
            let mut message = "every NIC is down or out of reach, so no rank has one".to_owned();
            if !barred.is_empty() {
                let files = join(barred.iter().filter_map(|nic| nic.device_node()), ", ");
                message += &format!("; missing or denied: {files}");
            }
            warnings.push(placement(message));
        }
        let pairing_is_wrong =
            topology.functions().any(|function| function.id().is_some_and(catalog::is_data_direct));
        let mut network = Self { rails, lost: Vec::new(), pairing_is_wrong };
        let layer = network.keep_one_layer(options.link_layer, warnings)?;
        network.lost.extend(
            down.iter()
                .filter(|rail| rail.layer == layer || rail.layer.is_none())
                .map(|rail| (rail.nic, "is down".into())),
        );
        for nic in barred {
            let is_for_job = |rail: &Rail<'_>| rail.layer == layer || rail.layer.is_none();
            let mut rails =
                Rail::all_of(nic).into_iter().filter_map(|rail| rail.within_site_list(view));
            if let Some(file) = nic.device_node().filter(|_| rails.any(|rail| is_for_job(&rail))) {
                network.lost.push((nic, format!("cannot be opened ({file} is missing or denied)")));
            }
        }
        if options.nics.is_empty() {
            network.drop_much_slower(warnings);
        }

        let guess = |why: &str| {
            Warning::incomplete(format!("{why}, so the pairing of GPUs and NICs is a guess"))
        };
        if topology.layout_is_hidden() {
            warnings.push(guess("the hypervisor hides the PCI layout"));
        } else if pairing_is_wrong {
            warnings.push(guess(
                "ConnectX-8 Data Direct ties each NIC to a GPU in a way that only `vpd` shows",
            ));
        }
        Ok(network)
    }

    /// NCCL cannot connect a port of one link layer to a port of another.
    fn keep_one_layer(
        &mut self,
        asked: Option<LinkLayer>,
        warnings: &mut Vec<Warning>,
    ) -> Result<Option<LinkLayer>, Error> {
        let mut totals = BTreeMap::<LinkLayer, u64>::new();
        for rail in &self.rails {
            if let Some(layer) = rail.layer {
                *totals.entry(layer).or_default() += rail.bandwidth();
            }
        }
        // Of equals the last wins, and that is to be InfiniBand.
        let fullest = totals.iter().rev().max_by_key(|(_, total)| **total).map(|(layer, _)| *layer);
        let Some(layer) = asked.or(fullest) else { return Ok(None) };
        let (kept, others): (Vec<_>, Vec<_>) =
            self.rails.drain(..).partition(|rail| rail.layer.is_none_or(|own| own == layer));
        if kept.is_empty() {
            return Err(Error::invalid(format!("no usable NIC has the link layer {layer}")));
        }
        if asked.is_none() && !others.is_empty() {
            let theirs = join(totals.keys().filter(|other| **other != layer), " and ");
            warnings.push(
                Warning::incomplete(format!(
                    "the plan uses {layer}, and leaves out the {theirs} of {}",
                    labels(&others)
                ))
                .remedied_by(Remedy::ChooseLinkLayer),
            );
        }
        self.rails = kept;
        Ok(Some(layer))
    }

    /// Leaves out the NICs of under half the best rate, unless they carry more than the rest do.
    fn drop_much_slower(&mut self, warnings: &mut Vec<Warning>) {
        let Some(best) = self.rails.iter().filter_map(Rail::rate).max() else { return };
        let is_slow = |rail: &Rail<'_>| rail.rate().is_some_and(|rate| rate.get() < best.get() / 2);
        let (slow, fast): (Vec<_>, Vec<_>) = self.rails.iter().cloned().partition(is_slow);
        let total = |rails: &[Rail<'_>]| rails.iter().map(Rail::bandwidth).sum::<u64>();
        if slow.is_empty() || total(&slow) >= total(&fast) {
            return;
        }
        warnings.push(Warning::incomplete(format!(
            "the plan leaves out {}, at under half the rate of the other NICs",
            labels(&slow)
        )));
        let id = |rail: &Rail<'_>| rail.nic.function()?.id();
        for rail in &slow {
            // Another product is slow by design; one of the same has trained badly.
            if fast.iter().any(|other| id(other) == id(rail)) {
                self.lost.push((rail.nic, "is much slower than others of its model".into()));
            }
        }
        self.rails = fast;
    }

    /// `chosen` holds each rank's positions in `rails`.
    pub fn warn_of_lost_rails(
        &self,
        gpus: &[Device<'t>],
        chosen: &[Vec<usize>],
        warnings: &mut Vec<Warning>,
    ) {
        let card = |nic: Nic<'_>| nic.address().map(|address| address.function_zero());
        for &(lost, ref fault) in &self.lost {
            // An adapter's second port is often left without a cable.
            if self
                .rails
                .iter()
                .any(|rail| card(rail.nic).is_some() && card(rail.nic) == card(lost))
            {
                continue;
            }
            let mut affected = Vec::new();
            for (gpu, own) in gpus.iter().zip(chosen) {
                let Some(first) = own.first() else { continue };
                let is_shared = gpus
                    .iter()
                    .zip(chosen)
                    .any(|(other, theirs)| other != gpu && theirs.contains(first));
                let (to_lost, to_own) = (
                    Distance::between(*gpu, lost),
                    Distance::between(*gpu, self.rails[*first].nic),
                );
                if to_lost < to_own
                    || to_lost == to_own && is_shared && to_own.is_through_switches()
                {
                    affected.push(gpu.label());
                }
            }
            affected.dedup();
            if !affected.is_empty() {
                let message = format!(
                    "{} {fault}, which leaves {} with a NIC that is further away or shared",
                    lost.label(),
                    affected.join(", ")
                );
                warnings.push(placement(message).about(lost.address()));
            }
        }
    }
}

/// The NICs that the options allow.
fn wanted<'t>(
    topology: &'t Topology,
    options: &Options,
    warnings: &mut Vec<Warning>,
) -> Result<Vec<Nic<'t>>, Error> {
    let find = |name: &String| {
        topology
            .find(name)?
            .as_nic()
            .ok_or_else(|| Error::invalid(format!("{name} is no RDMA or Slingshot NIC")))
    };
    let only: Vec<_> = options.nics.iter().map(find).collect::<Result<_, _>>()?;
    let mut nics: Vec<_> = match only.is_empty() {
        // A software device carries cluster traffic only when it is asked to.
        true => topology
            .nics()
            .filter(|nic| nic.address().is_some() || topology.functions().next().is_none())
            .collect(),
        false => topology.all_nics().filter(|nic| only.contains(nic)).collect(),
    };
    // One launch script serves nodes that differ, so excluding what is not there is no error.
    for name in &options.excluded_nics {
        match find(name) {
            Ok(excluded) => nics.retain(|nic| *nic != excluded),
            Err(error) if error.kind() == crate::ErrorKind::Incomplete => return Err(error),
            Err(error) => {
                warnings.push(Warning::incomplete(format_args!("nothing was excluded: {error}")))
            }
        }
    }
    Ok(nics)
}
