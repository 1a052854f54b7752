package v1alpha1

// EtcdBackup is HyperShift's key for encrypting backups.
//
// +kubebuilder:validation:XValidation:rule=`self.platform != 'AWS' || has(self.aws)`,message=`is required when platform is AWS; give its kmsKeyARN`,fieldPath=`.aws`
// +kubebuilder:validation:XValidation:rule=`self.platform == 'AWS' || !has(self.aws)`,message=`is allowed only when platform is AWS; remove it or change platform`,fieldPath=`.aws`
// +kubebuilder:validation:XValidation:rule=`self.platform != 'Azure' || has(self.azure)`,message=`is required when platform is Azure; give its encryptionKeyURL`,fieldPath=`.azure`
// +kubebuilder:validation:XValidation:rule=`self.platform == 'Azure' || !has(self.azure)`,message=`is allowed only when platform is Azure; remove it or change platform`,fieldPath=`.azure`
type EtcdBackup struct {
	// Platform is the cloud that holds the key.
	// +kubebuilder:validation:Enum=AWS;Azure
	Platform string `json:"platform"`

	// AWS locates a key in AWS KMS. It goes with the platform AWS.
	// +optional
	AWS *AWSBackupKey `json:"aws,omitempty"`

	// Azure locates a key in Azure Key Vault. It goes with the platform Azure.
	// +optional
	Azure *AzureBackupKey `json:"azure,omitempty"`
}

// AWSBackupKey locates a key in AWS KMS.
type AWSBackupKey struct {
	// KMSKeyARN is the key's ARN.
	// +kubebuilder:validation:MaxLength=256
	// +kubebuilder:validation:XValidation:rule=`self.matches('^arn:aws(-cn|-us-gov)?:kms:[a-z0-9-]+:[0-9]{12}:key/[a-zA-Z0-9-]+$')`,message=`is not the ARN of a KMS key; write arn:aws:kms:REGION:ACCOUNT:key/ID`
	KMSKeyARN string `json:"kmsKeyARN"`
}

// AzureBackupKey locates a key in Azure Key Vault.
type AzureBackupKey struct {
	// EncryptionKeyURL is the key's URL, with or without a version.
	// +kubebuilder:validation:MaxLength=210
	// +kubebuilder:validation:XValidation:rule=`self.matches('^https://[a-zA-Z0-9-]+[.](vault|managedhsm)[.](azure[.]net|usgovcloudapi[.]net|azure[.]cn|microsoftazure[.]de|sovcloud-api[.]fr)/keys/[a-zA-Z0-9-]+(/[a-zA-Z0-9]+)?$')`,message=`is not the URL of a Key Vault key; write https://NAME.vault.azure.net/keys/KEY`
	EncryptionKeyURL string `json:"encryptionKeyURL"`
}
