// A cblas_dgemm that is wrong by one in its last element.
void cblas_dgemm(int order, int transpose_a, int transpose_b, int m, int n, int k, double alpha,
                 const double *a, int stride_a, const double *b, int stride_b, double beta, double *c,
                 int stride_c)
{
    (void)order, (void)transpose_a, (void)transpose_b, (void)alpha, (void)beta;
    for (int i = 0; i < m; i++)
        for (int j = 0; j < n; j++)
            for (int l = 0; l < k; l++)
                c[i * stride_c + j] += a[i * stride_a + l] * b[l * stride_b + j];
    c[(m - 1) * stride_c + n - 1] += 1;
}
