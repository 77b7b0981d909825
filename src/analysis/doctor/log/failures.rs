//! What each of NCCL's warnings means, and what mends it.

use super::{Cause, is_initialised};
use crate::analysis::check::{CheckId, Severity};
use crate::model::{Log, Problem, ProblemKind};

const WITHOUT_GDR: &str = "export NCCL_NET_GDR_LEVEL=LOC  # slower; if that mends it,";
const OWN_INTERFACE: &str =
    "export NCCL_SOCKET_IFNAME=NAME  # an interface that every host reaches, from `ip -br address`";
const ON_THE_HOST: &str = "gputopo doctor  # on that host, where the job runs";

/// Whether it tells of a failure that began on this host.
pub(super) fn has_own_failure(log: &Log) -> bool {
    let is_own = |problem: &Problem| {
        let severity = explain(problem, log).map(|cause| cause.severity);
        !is_an_echo(problem) && severity == Some(Severity::Error)
    };
    log.problems.iter().any(is_own)
}

/// The causes in the order printed. `job_has_failure` leaves out what merely follows from one.
pub(super) fn of(log: &Log, job_has_failure: bool) -> Vec<Cause> {
    let mut causes = Vec::new();
    for problem in log.problems.iter().filter(|own| !(job_has_failure && is_an_echo(own))) {
        if let Some(cause) = explain(problem, log) {
            causes.push(Cause { quote: Some(quote(problem)), ..cause });
        }
    }
    causes
}

/// Whether ranks print it once another has failed, or as a failure unwinds.
fn is_an_echo(problem: &Problem) -> bool {
    use ProblemKind::*;
    matches!(problem.kind, PeerClosed | Other | Cuda)
        || problem.kind == Connect && problem.message.contains("Connection refused")
}

fn quote(problem: &Problem) -> String {
    const LONGEST: usize = 160;
    let ellipsis = if problem.message.chars().count() > LONGEST { "..." } else { "" };
    format!("{:.LONGEST$}{ellipsis}", problem.message)
}

fn explain(problem: &Problem, log: &Log) -> Option<Cause> {
    use ProblemKind::*;
    let error = |what, remedy| Cause::new(CheckId::NcclError, Severity::Error, what, remedy);
    let warning = |what, remedy| Cause { severity: Severity::Warning, ..error(what, remedy) };
    let remark = |what, remedy| Cause { severity: Severity::Info, ..error(what, remedy) };
    let of_rule = |id, what, remedy| Cause { id, ..error(what, remedy) };
    // The C library's words for an errno, which NCCL passes on.
    let says = |words| problem.message.contains(words);
    Some(match problem.kind {
        SharedMemoryFull => full_shared_memory(log),
        SharedMemory if says("No space left on device") => full_shared_memory(log),
        SharedMemory | SharedMemoryGone if log.has(SharedMemoryFull) => return None,
        SharedMemory => error(
            "a segment in /dev/shm could not be made",
            "df -h /dev/shm && ls -ld /dev/shm  # where the job runs: it needs room, and mode 1777",
        ),
        SharedMemoryGone => error(
            "a rank could not open another's segment in /dev/shm",
            "export NCCL_CUMEM_HOST_ENABLE=0  # or else: one /dev/shm for all ranks, and \
             RemoveIPC=no in logind.conf",
        ),
        MemoryRegistration if says("Bad address") || says("Invalid argument") => Cause::new(
            CheckId::NcclError,
            Severity::Error,
            "a NIC refused to register memory, as it does with no route to the GPU's",
            format!("{WITHOUT_GDR} load the peer memory module, such as nvidia-peermem"),
        ),
        RdmaResources if says("Invalid argument") || says("not supported") => error(
            "a NIC refused to make a queue",
            "export NCCL_IB_HCA==NAME,NAME  # only the job's NICs, from `gputopo list`",
        ),
        MemoryRegistration | RdmaResources => of_rule(
            CheckId::LockedMemory,
            "RDMA could not pin its buffers, most often for a low limit on locked memory",
            "ulimit -l unlimited  # in each rank; docker run --ulimit memlock=-1:-1; in \
             Kubernetes, add IPC_LOCK",
        ),
        RdmaConnect if says("incompatible devices") => error(
            "an InfiniBand NIC and a RoCE NIC were to be connected",
            "export NCCL_IB_HCA==NAME,NAME  # only NICs of one link layer, from `gputopo list`",
        ),
        RdmaConnect if log.variable("NCCL_IB_GID_INDEX").is_some() => error(
            "an RDMA connection could not be made, and NCCL_IB_GID_INDEX is set",
            "unset NCCL_IB_GID_INDEX  # from 2.21 on, NCCL finds the index itself",
        ),
        RdmaConnect => error(
            "an RDMA connection could not be made, as when two NICs have no route between them",
            "export NCCL_IB_HCA==NAME,NAME  # only NICs of one network, from `gputopo list`",
        ),
        RdmaProtection => Cause::new(
            CheckId::NcclError,
            Severity::Error,
            "a NIC could not reach the GPU's memory, most often because of ACS or the IOMMU",
            format!("{WITHOUT_GDR} run `sudo gputopo check` on that host"),
        ),
        RdmaTransfer if log.has(RdmaProtection) => return None,
        RdmaTransfer => error(
            "an RDMA transfer failed, most often because a link, a route or the peer went away",
            "gputopo check  # on both hosts, for ports that are down or count errors",
        ),
        RdmaFailure => error("a NIC or its port failed", "gputopo check  # on that host"),
        RdmaEvent => remark("a NIC reported an event", "gputopo check  # on that host"),
        NoNetwork => error("the network that was asked for is not there", "unset NCCL_NET"),
        NoInterface if log.variable("NCCL_SOCKET_IFNAME").is_some() => {
            error("NCCL_SOCKET_IFNAME matches no interface", OWN_INTERFACE)
        }
        NoInterface => error("no IP interface could be used", OWN_INTERFACE),
        Connect if says("retrying") => remark("a TCP connection had to be retried", OWN_INTERFACE),
        Connect if says("Connection refused") => {
            error("a rank was not listening: it had ended, or its address is wrong", OWN_INTERFACE)
        }
        Connect => error("a rank could not reach another over TCP", OWN_INTERFACE),
        PeerClosed => warning(
            "another rank ended first, and this log does not show why",
            "export NCCL_DEBUG=INFO NCCL_DEBUG_FILE=nccl.%h.%p.log  # then read every host's",
        ),
        NvlinkP2pDisabled => error(
            "the driver refuses P2P between GPUs that have NVLink, as after a fault",
            "gputopo check --nvidia-smi  # on that host",
        ),
        PeerAccess => error("one GPU could not map another's memory", "export NCCL_P2P_DISABLE=1"),
        DuplicateGpu => error(
            "two ranks are on one GPU",
            "torch.cuda.set_device(int(os.environ[\"LOCAL_RANK\"]))  # before any collective, \
             with no more ranks than GPUs",
        ),
        VersionMismatch => error(
            "the ranks run different versions of the library",
            "pip list | grep -i -e nccl -e torch  # on each host, and install the same",
        ),
        Disagreement => error(
            "the ranks disagree on a message's size, as when their settings, versions or calls differ",
            "env | grep NCCL_  # on each host, and make them the same",
        ),
        Nvls => error("NVLink SHARP could not be set up", "export NCCL_NVLS_ENABLE=0"),
        Imex => of_rule(
            CheckId::ImexChannel,
            "NVLink between trays has no working IMEX channel",
            "export NCCL_MNNVL_ENABLE=0  # slower; or give the job a channel, and start nvidia-imex",
        ),
        OpenFiles => error("the limit on open files was reached", "ulimit -n \"$(ulimit -Hn)\""),
        OutOfMemory => error(
            "there was no memory left for NCCL's buffers",
            "gputopo procs  # for what else is on the GPUs; or make the job's batch or cache smaller",
        ),
        // NCCL goes on without what these would have given it.
        OldDriver | Nvml if is_initialised(log) => {
            remark("a call to the driver failed", ON_THE_HOST)
        }
        OldDriver => of_rule(
            CheckId::Build,
            "the driver is too old for the CUDA that the library was built with",
            "gputopo doctor --binary FOLDER  # the job's site-packages; it names a build that runs",
        ),
        NoKernel => of_rule(
            CheckId::Build,
            "the library has no code that this GPU and driver can load",
            "gputopo doctor --binary FOLDER  # the job's site-packages; it names a build that runs",
        ),
        DriverMismatch => error(
            "the driver's libraries and its kernel module differ in version",
            "sudo reboot  # after an upgrade; in a container, take its own libcuda off the path",
        ),
        FabricNotReady => error(
            "the NVSwitches are not set up",
            "sudo systemctl restart nvidia-fabricmanager  # at the driver's version",
        ),
        NoGpu => error(
            "a rank asked for a GPU that it cannot see",
            "env | grep VISIBLE_DEVICES  # in the job: each rank needs a GPU of its own",
        ),
        Cuda => warning("a call to the GPU's runtime failed", ON_THE_HOST),
        Nvml => warning("a call to NVML failed", ON_THE_HOST),
        // RCCL reads the command line, and misses a kernel whose default is pass-through.
        Iommu => remark(
            "the job can hang if the IOMMU translates",
            "iommu=pt  # on the kernel's command line, if it does hang",
        ),
        NumaBalancing => remark(
            "automatic NUMA balancing makes the speed uneven",
            "sudo sysctl kernel.numa_balancing=0",
        ),
        Other => remark("there is a warning that gputopo does not know", ON_THE_HOST),
        // These slow a job, and do not end it.
        NoRdmaDevice | NoVerbsLibrary | SocketFallback | P2pDisabled => return None,
    })
}

fn full_shared_memory(log: &Log) -> Cause {
    // An excerpt need not name each GPU, and a tmpfs takes only what is used.
    let gibibytes = log.gpus.len().max(8);
    let remedy = format!(
        "docker run --shm-size={gibibytes}g  # in Kubernetes, mount an emptyDir with medium: Memory \
         at /dev/shm; on a host, clear out /dev/shm"
    );
    Cause::new(CheckId::SharedMemory, Severity::Error, "/dev/shm was full", remedy)
}
