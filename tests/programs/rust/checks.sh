check ./dnnbind-doctor
check ./safe-layer
check ./example-pooling
check ./example-own_kernel
check ./safe-layer edges ./example-edges
if command -v compute-sanitizer >/dev/null; then
  check compute-sanitizer --error-exitcode 1 ./safe-layer exact
else
  echo "NOT RUN: the safe layer under compute-sanitizer, which is not on the PATH"
fi
if python3 -c 'import safetensors, torchvision' 2>/dev/null; then
  check python3 check_resnet50.py ./example-resnet50
else
  echo "NOT RUN: ResNet-50 against PyTorch, since python3 cannot import torchvision and safetensors"
fi
