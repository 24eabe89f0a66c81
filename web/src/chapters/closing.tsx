const repository = import.meta.env.VITE_REPOSITORY;

export function Closing() {
  return (
    <footer class="column closing">
      <h2>What is real here</h2>
      <p>
        The rankwise side is the library’s own C++ core and simulator, compiled to WebAssembly. The
        usual recipes are small programs on the same simulator, with collectives that check nothing.
        They follow PyTorch 2.13 on Gloo, Accelerate 1.13, Transformers 5.17 and Lightning 2.6, and
        the project’s tests check the gathers, Trainer’s loss and <code>sync_dist</code> against
        those libraries. What the page says of NCCL comes from its documentation.
      </p>
      <p>
        Those libraries get much of this right. Accelerate’s <code>gather_for_metrics</code>, called
        on per-sample values in every step, is exact and in order. TorchMetrics on unpadded shards
        handles weights and uneven steps. <code>TORCH_DISTRIBUTED_DEBUG=DETAIL</code> catches
        mismatched shapes, types and collectives.
      </p>
      {repository && (
        <p>
          <a href={repository}>Get rankwise, and the source of this page</a>.
        </p>
      )}
    </footer>
  );
}
