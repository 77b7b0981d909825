<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE topology SYSTEM "hwloc2.dtd">
<topology version="2.0">
  <object type="Machine" cpuset="0x0000000f">
    <info name="HostName" value="secret-host"/>
    <info name="DMIBoardSerial" value="SECRETSERIAL"/>
    <object type="Package" os_index="0" cpuset="0x0000000f">
      <object type="NUMANode" os_index="0" cpuset="0x0000000f" local_memory="68719476736"/>
      <object type="Bridge" bridge_type="0-1" bridge_pci="0000:[00-04]">
        <object type="Bridge" pci_busid="0000:00:02.0" pci_type="0604 [8086:347a] [0000:0000] 00">
          <object type="PCIDev" pci_busid="0000:03:00.0" pci_type="0302 [10de:20b5] [10de:1533] a1">
            <object type="OSDev" name="nvml0" osdev_type="1">
              <info name="NVIDIAUUID" value="GPU-5ec2e75e-c2e7-5ec2-e75e-c2e75ec2e75e"/>
            </object>
          </object>
        </object>
        <object type="Bridge" pci_busid="0000:00:03.0" pci_type="0604 [8086:347b] [0000:0000] 00">
          <object type="PCIDev" pci_busid="0000:04:00.0" pci_type="0207 [15b3:101b] [15b3:0007] 00">
            <object type="OSDev" name="mlx5_0" osdev_type="3"/>
          </object>
        </object>
      </object>
    </object>
  </object>
</topology>
