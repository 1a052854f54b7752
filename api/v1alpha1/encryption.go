package v1alpha1

// RotateEncryptionAnnotation asks for a new key for Secrets. Each new value is a new request,
// answered in status.encryption.
const RotateEncryptionAnnotation = RotateRequestPrefix + "encryption-key"

// Encryption says how Secrets are stored in etcd. After a change, every Secret is rewritten.
//
// +kubebuilder:validation:XValidation:rule=`has(self.kms) == (self.type == 'KMS')`,message=`is required when type is KMS, and allowed only then`,fieldPath=`.kms`
type Encryption struct {
	// Type is Key for one that Shardplane makes and keeps, KMS for a plugin of yours, or None.
	// +optional
	// +kubebuilder:default=Key
	Type EncryptionType `json:"type,omitempty"`

	// KMS locates a KMS v2 plugin.
	// +optional
	KMS *KMSPlugin `json:"kms,omitempty"`

	// FormerConfiguration is the EncryptionConfiguration of a cluster whose snapshot this plane is
	// created from. Its keys read the Secrets until all are rewritten.
	// +optional
	FormerConfiguration *SecretKeyReference `json:"formerConfiguration,omitempty"`
}

// EncryptionType says who holds the key.
// +kubebuilder:validation:Enum=Key;KMS;None
type EncryptionType string

// The encryption types.
const (
	EncryptWithKey EncryptionType = "Key"
	EncryptWithKMS EncryptionType = "KMS"
	EncryptNothing EncryptionType = "None"
)

// KMSPlugin is a process beside each apiserver.
type KMSPlugin struct {
	// Name is stored with each Secret. Another plugin needs another name.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:XValidation:rule=`self.matches('^[A-Za-z0-9][A-Za-z0-9._-]*$')`,message=`must be letters, digits, dots, dashes and underscores`
	Name string `json:"name"`

	// Endpoint is the plugin's socket, such as unix:///mnt/kms/socket.
	// +kubebuilder:validation:MaxLength=114
	// +kubebuilder:validation:XValidation:rule=`self.matches('^unix:///[A-Za-z0-9@._/-]+$')`,message=`must be the URL of a socket, such as unix:///mnt/kms/socket`
	Endpoint string `json:"endpoint"`
}

// EncryptionStatus says how Secrets are stored.
type EncryptionStatus struct {
	// Type is that of the key with which Secrets are written.
	// +optional
	Type EncryptionType `json:"type,omitempty"`

	// Key names that key, as etcd's values do.
	// +optional
	Key string `json:"key,omitempty"`

	// Phase is set while the key is being replaced.
	// +optional
	Phase EncryptionPhase `json:"phase,omitempty"`

	// Message says what the phase waits for.
	// +optional
	Message string `json:"message,omitempty"`

	// Request answers the latest request for a new key.
	// +optional
	Request *RequestStatus `json:"request,omitempty"`
}

// EncryptionPhase is a stage in the replacement of the key.
// +kubebuilder:validation:Enum=Distribute;Rewrite;DropOld
type EncryptionPhase string

// The phases, in order.
const (
	// EncryptionDistribute lets every apiserver read with the new key before any writes with it.
	EncryptionDistribute EncryptionPhase = "Distribute"
	// EncryptionRewrite has every apiserver write with it, and then stores each Secret again.
	EncryptionRewrite EncryptionPhase = "Rewrite"
	// EncryptionDropOld takes the other keys from the apiservers.
	EncryptionDropOld EncryptionPhase = "DropOld"
)
