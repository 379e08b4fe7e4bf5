"""Front ends. Each is an optional extra, and uses only the public interface of llvm2amd."""
