// Lists the Vulkan devices, and the files that the process loaded to reach them.
#include <link.h>
#include <vulkan/vulkan.h>

#include <iostream>
#include <vector>

#include "device_selection.h"
#include "json_text.h"
#include "probes.h"
#include "protocol.h"

namespace {

std::vector<protocol::Device> describe_devices(VkInstance instance) {
  uint32_t count = 0;
  vkEnumeratePhysicalDevices(instance, &count, nullptr);
  std::vector<VkPhysicalDevice> devices(count);
  vkEnumeratePhysicalDevices(instance, &count, devices.data());
  std::vector<protocol::Device> descriptions;
  for (VkPhysicalDevice device : devices) {
    VkPhysicalDeviceProperties properties;
    vkGetPhysicalDeviceProperties(device, &properties);
    descriptions.push_back({.name = properties.deviceName, .id = properties.deviceID, .family = find_host_gpu_family(device)});
  }
  return descriptions;
}

int add_library(dl_phdr_info* library, size_t, void* report) {
  static_cast<protocol::DevicesReport*>(report)->libraries.push_back({library->dlpi_name});
  return 0;
}

}  // namespace

int probe_devices(int, char**) {
  VkApplicationInfo application{};
  application.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO;
  application.apiVersion = VK_API_VERSION_1_2;
  VkInstanceCreateInfo info{};
  info.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO;
  info.pApplicationInfo = &application;
  VkInstance instance;
  const bool has_driver = vkCreateInstance(&info, nullptr, &instance) == VK_SUCCESS;

  protocol::DevicesReport report;
  if (has_driver) report.devices = describe_devices(instance);
  dl_iterate_phdr(add_library, &report);
  std::cout << to_json_text(report) << std::endl;
  return 0;
}
