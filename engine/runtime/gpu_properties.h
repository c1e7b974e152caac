#pragma once

#include <vulkan/vulkan.h>

#include <cstdint>
#include <cstdio>
#include <string>

#include "vulkan_support.h"

// One extension structure of vkGetPhysicalDeviceProperties2. It stays zeroed if the driver lacks it.
template <typename Properties>
Properties query_properties(VkPhysicalDevice device, VkStructureType type) {
  auto extension = make_structure<Properties>(type);
  VkPhysicalDeviceProperties2 properties = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &extension, {}};
  vkGetPhysicalDeviceProperties2(device, &properties);
  return extension;
}

// 0 for a GPU that is not AMD's.
inline uint32_t get_compute_unit_count(VkPhysicalDevice device) {
  return query_properties<VkPhysicalDeviceShaderCoreProperties2AMD>(
             device, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_CORE_PROPERTIES_2_AMD)
      .activeComputeUnitCount;
}

// As the kernel prints it: 0000:01:00.0.
inline std::string get_pci_address(VkPhysicalDevice device) {
  const auto pci = query_properties<VkPhysicalDevicePCIBusInfoPropertiesEXT>(
      device, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PCI_BUS_INFO_PROPERTIES_EXT);
  char address[48];
  snprintf(address, sizeof address, "%04x:%02x:%02x.%x", pci.pciDomain, pci.pciBus, pci.pciDevice, pci.pciFunction);
  return address;
}
