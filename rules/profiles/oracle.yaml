profiles:
  - id: oci-file-storage
    name: OCI File Storage
    aliases: [oci]
    unverified:
      - Leave nolock, rsize and wsize out of the options.
    source: https://docs.oracle.com/en-us/iaas/Content/File/Concepts/filestorageoverview.htm
