fn main() {
    // ONNX Runtime ignores its own switch for telemetry, and heeds only this. Children inherit it.
    // SAFETY: no other thread has started.
    unsafe { std::env::set_var("ORT_DISABLE_TELEMETRY", "1") };
    aspectd::main()
}
