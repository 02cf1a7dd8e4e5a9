pub fn real_projects() {}
pub fn throughput() {}
pub fn scale() {}
