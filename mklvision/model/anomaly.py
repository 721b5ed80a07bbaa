import numpy as np
def nearest(points, bank, extra=0):
    half=(bank*bank).sum(1)/2+extra; ds=[];ix=[]
    for b in np.array_split(points,-(-len(points)//1024)):
        S=b@bank.T; S-=half; i=S.argmax(1); ix.append(i); ds.append((b*b).sum(1)-2*S[np.arange(len(b)),i])
    return np.sqrt(np.maximum(np.concatenate(ds),0)),np.concatenate(ix)
