//! Attributes the lines of a kernel log to PCI devices.

/// Old kernels print this line of a VM fault without the device prefix that the preceding line has.
const VM_FAULT_SUMMARY: &str = "vm fault (0x";
/// A message that starts with a newline leaves only its prefix on the first line.
const EMPTY_MESSAGE_SUFFIXES: [&str; 2] = ["amdgpu:", "[powerplay]"];

#[derive(Clone, Copy, PartialEq)]
struct PciAddress {
    /// None where the message omits it.
    domain: Option<u32>,
    bus_device_function: [u8; 3],
}

impl PciAddress {
    /// Parses `0000:01:00.0`. The domain may have more digits.
    fn parse(text: &str) -> Option<Self> {
        let (domain, rest) = text.split_once(':')?;
        let has_field_widths = domain.len() >= 4 && rest.len() == "01:00.0".len();
        let domain = u32::from_str_radix(domain, 16).ok().filter(|_| has_field_widths)?;
        Some(Self { domain: Some(domain), ..Self::parse_without_domain(rest, 16)? })
    }

    fn parse_without_domain(text: &str, radix: u32) -> Option<Self> {
        let (bus, rest) = text.split_once(':')?;
        let (device, function) = rest.split_once('.')?;
        let [bus, device, function] = [bus, device, function].map(|field| u8::from_str_radix(field, radix).ok());
        Some(Self { domain: None, bus_device_function: [bus?, device?, function?] })
    }

    fn matches(self, other: Self) -> bool {
        self.bus_device_function == other.bus_device_function
            && self.domain.zip(other.domain).is_none_or(|(left, right)| left == right)
    }
}

/// The first address in a lowercase line, and the text before it.
fn find_address(line: &str) -> Option<(&str, PciAddress)> {
    // Powerplay's thermal interrupt handler prints decimal numbers and no domain.
    if let Some((prefix, rest)) = line.split_once(" on pcie ")
        && let Some(address) = PciAddress::parse_without_domain(rest.trim_end().trim_end_matches('!'), 10)
    {
        return Some((prefix, address));
    }
    let mut offset = 0;
    line.split(' ').find_map(|word| {
        let prefix = &line[..offset];
        offset += word.len() + 1;
        Some((prefix, PciAddress::parse(word.trim_end().trim_end_matches([':', ',', '.']))?))
    })
}

/// Rejects the lines that belong to other devices. It must see every line, in order.
pub struct DeviceFilter {
    /// Empty if unknown.
    addresses: Vec<PciAddress>,
    is_record_foreign: bool,
    expects_continuation: bool,
}

impl DeviceFilter {
    pub fn new(pci_addresses: &[String]) -> Result<Self, String> {
        let parse = |text: &String| {
            PciAddress::parse(text).ok_or_else(|| format!("invalid PCI address `{text}`: expected 0000:01:00.0"))
        };
        let addresses = pci_addresses.iter().map(parse).collect::<Result<_, _>>()?;
        Ok(Self { addresses, is_record_foreign: false, expects_continuation: false })
    }

    pub fn accepts(&mut self, line: &[u8]) -> bool {
        let text = String::from_utf8_lossy(line).to_ascii_lowercase();
        if let Some((prefix, address)) = find_address(&text) {
            let is_unlisted = !self.addresses.is_empty() && !self.addresses.iter().any(|it| it.matches(address));
            // RADV cannot use a device that the radeon module drives, whatever its address.
            self.is_record_foreign = is_unlisted || prefix.ends_with("radeon ");
        } else if !self.is_continuation(&text) {
            self.is_record_foreign = false;
        }
        self.expects_continuation = EMPTY_MESSAGE_SUFFIXES.iter().any(|suffix| text.trim_end().ends_with(suffix));
        !self.is_record_foreign
    }

    /// dmesg, the journal and /dev/kmsg all indent the further lines of a record.
    fn is_continuation(&self, line: &str) -> bool {
        let starts_drm_message = line.contains("[drm");
        !starts_drm_message
            && (self.expects_continuation || line.starts_with([' ', '\t']) || line.contains(VM_FAULT_SUMMARY))
    }
}
