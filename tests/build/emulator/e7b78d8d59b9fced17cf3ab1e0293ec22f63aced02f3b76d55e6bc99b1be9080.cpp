




    typedef unsigned char T;

    
    extern "C" __global__ void cupy_fill(const unsigned char x, CArray<unsigned char, 2, 0, 1> _raw_y, CIndexer<2, 1> _ind) {
      ;
      #pragma unroll 1
      CUPY_FOR(i, _ind.size()) {
        _ind.set(i);
        T &y = _raw_y[_ind.get()];
y = x;
      }
      ;
    }
    
EXPORT_KERNEL(cupy_fill, 1024)

