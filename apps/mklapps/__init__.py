"""What people touch. All logic that a library user could want lives in `mklvision`."""
