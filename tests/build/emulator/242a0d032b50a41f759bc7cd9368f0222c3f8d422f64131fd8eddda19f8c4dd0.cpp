




    typedef int O;
typedef bool T;

    
    extern "C" __global__ void cupy_bsum_shfl(const CArray<bool, 1, 1, 1> a, CArray<int, 1, 1, 1> b, CIndexer<1, 1> _ind) {
      
        __shared__ O smem[256 / 32];
        const int n_warp = 256 / 32;
        const int warp_id = threadIdx.x / 32;
        const int lane_id = threadIdx.x % 32;
    ;
      #pragma unroll 1
      CUPY_FOR(i, _ind.size()) {
        _ind.set(i);
        
        O x = 0;
        if (2*i < a.size()) x = a[2*i];
        if (2*i + 1 < a.size()) x += a[2*i + 1];
        for (int j = 1; j < 32; j *= 2) {
            x += __shfl_xor_sync(0xffffffff, x, j, 32);
        }
        if (lane_id == 0) smem[warp_id] = x;
        __syncthreads();
        if (warp_id == 0) {
            x = 0;
            if (lane_id < n_warp) x = smem[lane_id];
            for (int j = 1; j < n_warp; j *= 2) {
                x += __shfl_xor_sync(0xffffffff, x, j, 32);
            }
            int block_id = i / 256;
            if (lane_id == 0) b[block_id] = x;
        }
    ;
      }
      ;
    }
    
EXPORT_KERNEL(cupy_bsum_shfl, 1024)

