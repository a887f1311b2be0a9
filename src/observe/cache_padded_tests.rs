use super::CachePadded;

/// Aligns and pads a value to the distance at which false sharing stops.
#[test]
fn neighbours_never_share_a_line_and_waste_none() {
    let line = match std::env::consts::ARCH {
        "x86_64" | "aarch64" | "powerpc64" => 128,
        "s390x" => 256,
        _ => 64,
    };
    assert_eq!(align_of::<CachePadded<u8>>(), line, "a value starts at a multiple of this");
    assert_eq!(size_of::<CachePadded<u8>>(), line, "the distance between two bytes");
    assert_eq!(size_of::<CachePadded<[u8; 500]>>(), 512, "a long value fills whole lines");
}
