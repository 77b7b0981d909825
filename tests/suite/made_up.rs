//! The made-up machines of `gputopo::testing`.

use gputopo::nic::LinkLayer;
use gputopo::testing::{Fabric, Fault, Model, Server};
use gputopo::{ErrorKind, Machine};

use crate::common::{invariants, run_from};

fn four(model: Model) -> Server {
    Server::new(model).cores_per_socket(2).switches_per_socket(2)
}

/// How many links join the first GPU to each of the next three.
fn first_row(server: &Server) -> Vec<Option<u32>> {
    let topology = server.machine().unwrap().topology().unwrap();
    let first = topology.gpus().next().unwrap();
    let peers = topology.gpus().skip(1).take(3);
    peers.map(|peer| topology.route(first, peer).link()?.count).collect()
}

#[test]
fn a_sound_server_of_each_model_passes_every_check() {
    for &model in Model::ALL {
        invariants::of_server(&Server::new(model).cores_per_socket(2));
        invariants::of_server(&four(model).link_layer(LinkLayer::Ethernet));
    }
}

#[test]
fn each_fault_is_found_on_each_fabric() {
    let gpu = 2;
    let faults = [
        Fault::LostGpu { gpu },
        Fault::MissingGpu { gpu },
        Fault::UnboundGpu { gpu },
        Fault::NarrowLink { gpu },
        Fault::PcieError { gpu },
        Fault::DeadFabricLink { gpu },
        Fault::DeadPort { nic: 1 },
    ];
    let switched = Server::new(Model::H100).cores_per_socket(2);
    let roce = four(Model::Mi300x).link_layer(LinkLayer::Ethernet);
    for server in [switched, four(Model::V100), roce] {
        for fault in faults {
            invariants::of_server(&server.clone().fault(fault));
        }
    }
}

#[test]
fn each_fabric_has_its_links() {
    assert_eq!(first_row(&Server::new(Model::H100)), [Some(18); 3]);
    assert_eq!(first_row(&four(Model::A100)), [Some(4); 3]);
    assert_eq!(first_row(&four(Model::Mi210)), [Some(1); 3]);
    let dead = four(Model::V100).fault(Fault::DeadFabricLink { gpu: 2 });
    assert_eq!(first_row(&dead), [Some(2), Some(1), Some(2)]);
}

#[test]
fn the_directory_is_the_same_machine_and_the_command_finds_its_faults() {
    let server =
        four(Model::Mi300x).fault(Fault::LostGpu { gpu: 1 }).fault(Fault::DeadPort { nic: 0 });
    let root = tempfile::tempdir().unwrap();
    server.write(root.path()).unwrap();
    let written = Machine::open(root.path()).unwrap();
    assert_eq!(written.topology().unwrap(), server.machine().unwrap().topology().unwrap());
    invariants::of_capture(&written);
    assert_eq!(run_from(root.path(), "check --json").faults(), ["unresponsive", "nic-down"]);

    let error = server.write(root.path()).unwrap_err();
    assert_eq!((error.kind(), error.path()), (ErrorKind::Io, Some(root.path())));
}

#[test]
fn servers_of_other_names_have_other_uuids() {
    for model in [Model::L40s, Model::Mi210] {
        let [a, b] = ["a", "b"].map(|name| {
            let topology = four(model).hostname(name).machine().unwrap().topology().unwrap();
            topology.gpus().next().unwrap().uuid().unwrap().to_string()
        });
        assert_ne!(a, b);
    }
}

#[test]
fn what_cannot_be_built_is_refused() {
    let h100 = || Server::new(Model::H100);
    for (server, cause) in [
        (h100().fabric(Fabric::Xgmi), "Xgmi cannot join 8 of the NVIDIA H100"),
        (four(Model::H100).fabric(Fabric::Nvswitch), "Nvswitch cannot join 4"),
        (h100().fault(Fault::LostGpu { gpu: 8 }), "does not fit 8 GPUs"),
        (four(Model::L40s).fault(Fault::DeadFabricLink { gpu: 0 }), "the fabric None"),
        (h100().link_layer(LinkLayer::Efa), "not EFA"),
        (h100().sockets(0), "needs a socket"),
        (h100().nics_per_switch(32), "at most 32 ports"),
        (h100().cores_per_socket(usize::MAX), "CPU id"),
        (h100().gpus_per_switch(usize::MAX), "GPU count"),
    ] {
        let error = server.machine().unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}
