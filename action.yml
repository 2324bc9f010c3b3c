name: Slipway
description: Start a one-node cluster with OpenShift's developer APIs, and put slipway and oc on the path
inputs:
  run:
    description: Bash commands to run against the cluster. If they fail, diagnostics are uploaded
    default: ""
  version:
    description: The release of Slipway to install
    default: 0.2.0
  flags:
    description: Further flags for `slipway up`, such as --openshift-version 4.18.0
    default: ""
  timeout:
    description: How long the cluster may take to start
    default: 5m
  cache-images:
    description: Keep pulled image layers between runs. Whoever can read the repository's caches can read them
    default: "false"
  diagnostics-name:
    description: The name of the artifact that is uploaded on failure
    default: slipway-diagnostics-${{ github.job }}-${{ strategy.job-index }}
  download-url:
    description: The folder that holds the release's files, if it is not GitHub's
    default: ""
outputs:
  kubeconfig:
    description: The path of the administrator's kubeconfig
    value: ${{ steps.up.outputs.kubeconfig }}
runs:
  using: composite
  steps:
    - if: inputs.cache-images == 'true'
      uses: actions/cache@v4
      with:
        path: ${{ runner.temp }}/slipway-images
        key: slipway-images-${{ runner.arch }}-${{ github.job }}-${{ github.run_id }}
        restore-keys: slipway-images-${{ runner.arch }}-${{ github.job }}-
    - id: up
      shell: bash
      run: '"$GITHUB_ACTION_PATH/packaging/ci/slipway-ci.sh" up'
      env:
        SLIPWAY_VERSION: ${{ inputs.version }}
        SLIPWAY_DOWNLOAD_URL: ${{ inputs.download-url }}
        SLIPWAY_PREFIX: ${{ runner.temp }}/slipway
        SLIPWAY_UP_FLAGS: ${{ inputs.flags }}
        SLIPWAY_TIMEOUT: ${{ inputs.timeout }}
        SLIPWAY_IMAGE_CACHE: ${{ inputs.cache-images == 'true' && format('{0}/slipway-images', runner.temp) || '' }}
    - if: inputs.run != ''
      shell: bash
      run: bash --noprofile --norc -e -o pipefail -c "$SLIPWAY_RUN"
      env:
        SLIPWAY_RUN: ${{ inputs.run }}
    - if: failure()
      shell: bash
      run: '"$GITHUB_ACTION_PATH/packaging/ci/slipway-ci.sh" diagnose "$RUNNER_TEMP/slipway-diagnostics.tar.gz"'
      env:
        SLIPWAY_PREFIX: ${{ runner.temp }}/slipway
    - if: failure()
      uses: actions/upload-artifact@v4
      with:
        name: ${{ inputs.diagnostics-name }}
        path: ${{ runner.temp }}/slipway-diagnostics.tar.gz
        if-no-files-found: ignore
