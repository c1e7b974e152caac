use crate::support::*;

#[test]
fn the_real_engine_follows_the_protocol() {
    contract::assert_engine_follows_protocol(&Target::from_fixture("software"));
}
