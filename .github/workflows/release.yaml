name: Release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read
jobs:
  ci:
    uses: ./.github/workflows/ci.yaml
  publish:
    needs: ci
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    env:
      VERSION: ${{ github.ref_name }}
      GH_TOKEN: ${{ github.token }}
    steps:
    - uses: actions/checkout@v5
    - uses: ./.github/actions/setup
    - name: Build
      run: |
        IMAGE="ghcr.io/${GITHUB_REPOSITORY,,}:$VERSION"
        echo "IMAGE=$IMAGE" >>"$GITHUB_ENV"
        make release IMAGE="$IMAGE" RELEASE_URL="$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases/download/$VERSION"
    # The images go first, as every other file names one.
    - name: Push the images
      run: |
        skopeo login "${IMAGE%%/*}" --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
        skopeo copy --all "oci-archive:dist/$VERSION/shardplane_${VERSION}_image.tar" "docker://$IMAGE"
        skopeo copy --all "oci-archive:dist/$VERSION/cluster-api-provider_${VERSION}_image.tar" "docker://${IMAGE%:*}-cluster-api:$VERSION"
    - name: Publish the files
      run: gh release create "$VERSION" --verify-tag --generate-notes "dist/$VERSION"/*
