




    typedef int O;
typedef int T;

    
    extern "C" __global__ void cupy_scan_naive(const CArray<int, 1, 1, 1> b, CArray<int, 1, 1, 1> a, CArray<int, 1, 1, 1> out, CIndexer<1, 1> _ind) {
      
        __shared__ O smem1[512];
        __shared__ O smem2[32];
        const int n_warp = 512 / 32;
        const int warp_id = threadIdx.x / 32;
        const int lane_id = threadIdx.x % 32;
    ;
      #pragma unroll 1
      CUPY_FOR(i, _ind.size()) {
        _ind.set(i);
        
        O x = 0;
        if (i < a.size()) x = a[i];
        for (int j = 1; j < 32; j *= 2) {
            smem1[threadIdx.x] = x;  __syncwarp();
            if (lane_id - j >= 0) x += smem1[threadIdx.x - j];
            __syncwarp();
        }
        if (lane_id == 32 - 1) smem2[warp_id] = x;
        __syncthreads();
        if (warp_id == 0) {
            O y = 0;
            if (lane_id < n_warp) y = smem2[lane_id];
            for (int j = 1; j < n_warp; j *= 2) {
                smem2[lane_id] = y;  __syncwarp();
                if (lane_id - j >= 0) y += smem2[lane_id - j];
                __syncwarp();
            }
            smem2[lane_id] = y;
        }
        __syncthreads();
        if (warp_id > 0) x += smem2[warp_id - 1];
        int block_id = i / 512;
        if (block_id > 0) x += b[block_id - 1];
        if (i < a.size()) out[i] = x;
    ;
      }
      ;
    }
    
EXPORT_KERNEL(cupy_scan_naive, 1024)

