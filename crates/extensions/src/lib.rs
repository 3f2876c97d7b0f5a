//! What people plug into Toprope.
